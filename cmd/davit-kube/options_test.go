package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/node"
	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

func pluginOptions() options {
	return options{mode: pluginMode, labels: noLabels, Host: node.Host{KubeletDir: "/kubelet"}, hookDir: "/hook", interval: time.Second}
}

func TestOptionsThatCannotWork(t *testing.T) {
	for want, change := range map[string]func(*options){
		"give --node-name":    func(o *options) { o.labels = byAPI },
		"give 1s or more":     func(o *options) { o.interval = time.Millisecond },
		"give absolute paths": func(o *options) { o.hookDir = "hook" },
		"needs --mode=dra":    func(o *options) { o.Policy.MemoryShares = true },
		"needs --mode=device-plugin": func(o *options) {
			*o = options{mode: draMode, Host: node.Host{Name: "a", KubeletDir: "/"}, hookDir: "/", interval: time.Hour, pluginConfig: "x"}
		},
	} {
		o := pluginOptions()
		change(&o)
		if err := o.complete(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheMIGFlagWinsOverThePluginsConfig(t *testing.T) {
	file := t.TempDir() + "/config.yaml"
	if err := os.WriteFile(file, []byte("flags: {migStrategy: single}"), 0o644); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[offer.Strategy]offer.Strategy{"": offer.Single, offer.Mixed: offer.Mixed} {
		o := pluginOptions()
		o.pluginConfig = file
		o.Policy.MIG = flag
		if err := o.complete(); err != nil || o.Policy.MIG != want {
			t.Errorf("with the flag %q: got %q and %v", flag, o.Policy.MIG, err)
		}
	}
}
