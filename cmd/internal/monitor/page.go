package monitor

import (
	"io"
	"maps"
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/davit-project/davit/internal/lists"
	"github.com/davit-project/davit/internal/text"
)

// page has the values of each series by their labels, which are joined by newlines.
// Prometheus's client library would keep them too, but it takes over a millisecond to initialise in every process.
type page map[series]map[string]float64

// emitter adds values whose labels start alike.
type emitter struct {
	page   page
	labels []string
}

func (e emitter) with(labels ...string) emitter {
	e.labels = slices.Concat(e.labels, lists.Map(labels, text.Line))
	return e
}

// emit keeps the first value for the same labels. Two names can be spelled alike once they are safe.
func (e emitter) emit(s series, value float64, labels ...string) {
	if e.page[s] == nil {
		e.page[s] = map[string]float64{}
	}
	key := strings.Join(e.with(labels...).labels, "\n")
	if _, isTaken := e.page[s][key]; !isTaken {
		e.page[s][key] = value
	}
}

// emitKnown leaves out what the driver does not report.
func emitKnown[T uint64 | float64](e emitter, s series, value *T, labels ...string) {
	if value != nil {
		e.emit(s, float64(*value), labels...)
	}
}

// write uses Prometheus's text format, with series and labels in alphabetical order.
func (p page) write(w io.Writer) error {
	for _, s := range slices.SortedFunc(maps.Keys(p), func(a, b series) int { return strings.Compare(a.name, b.name) }) {
		if _, err := expfmt.MetricFamilyToText(w, s.family(p[s])); err != nil {
			return err
		}
	}
	return nil
}

func (d *definition) family(values map[string]float64) *dto.MetricFamily {
	family := &dto.MetricFamily{Name: &d.name, Help: &d.help, Type: &d.valueType}
	alphabetical := lists.Map(slices.Sorted(slices.Values(d.labels)), func(name string) int { return slices.Index(d.labels, name) })
	for _, key := range slices.Sorted(maps.Keys(values)) {
		labels, value := strings.Split(key, "\n"), values[key]
		// The encoder reads the field of the family's type.
		metric := &dto.Metric{Gauge: &dto.Gauge{Value: &value}, Counter: &dto.Counter{Value: &value}}
		for _, i := range alphabetical {
			metric.Label = append(metric.Label, &dto.LabelPair{Name: &d.labels[i], Value: &labels[i]})
		}
		family.Metric = append(family.Metric, metric)
	}
	return family
}
