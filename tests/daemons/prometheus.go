package daemons

import (
	"encoding/json"
	"fmt"
	"net/url"

	"github.com/davit-project/davit/tests/need"
)

// Prometheus is a real one, on a machine.
type Prometheus struct{ m *Machine }

// StartPrometheus scrapes one address of the machine at an interval, such as 1s, until stop.
func (m *Machine) StartPrometheus(target, interval string) (_ Prometheus, stop func()) {
	m.tb.Helper()
	p := Prometheus{m}
	m.WriteFile("/run/prometheus.yaml", fmt.Sprintf(`{global: {scrape_interval: %[1]s, scrape_timeout: %[1]s},
		scrape_configs: [{job_name: davit, static_configs: [{targets: [%[2]q]}]}]}`, interval, target))
	ready := func() error { return p.Finds("vector(1)") }
	return p, m.StartDaemon(ready, need.Tool(m.tb, "prometheus/usr/bin/prometheus"), "--config.file=/run/prometheus.yaml",
		"--storage.tsdb.path="+m.tb.TempDir(), "--web.listen-address=127.0.0.1:9090")
}

// Finds fails unless a query returns data.
func (p Prometheus) Finds(query string) error {
	page, err := p.m.Try("busybox", "wget", "-q", "-O-", "http://127.0.0.1:9090/api/v1/query?query="+url.QueryEscape(query))
	var answer struct {
		Data struct{ Result []json.RawMessage }
	}
	if err == nil {
		err = json.Unmarshal([]byte(page), &answer)
	}
	if err == nil && len(answer.Data.Result) == 0 {
		return fmt.Errorf("%s returns no data", query)
	}
	return err
}
