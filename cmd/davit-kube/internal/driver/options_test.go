package driver

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/davit-project/davit/cmd/davit-kube/internal/offer"
)

func pluginOptions() Options {
	return Options{Mode: DevicePlugin, Labels: NoLabels, KubeletDir: "/kubelet", HookDir: "/hook", Interval: time.Second}
}

func TestOptionsThatCannotWork(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"give --node-name":    func(o *Options) { o.Labels = ByAPI },
		"give 1s or more":     func(o *Options) { o.Interval = time.Millisecond },
		"give absolute paths": func(o *Options) { o.HookDir = "hook" },
		"needs --mode=dra":    func(o *Options) { o.Host.Policy.MemoryShares = true },
		"needs --mode=device-plugin": func(o *Options) {
			*o = Options{Mode: DRA, Node: "a", KubeletDir: "/", HookDir: "/", Interval: time.Hour, PluginConfig: "x"}
		},
	} {
		o := pluginOptions()
		change(&o)
		if err := o.Complete(); err == nil || !strings.Contains(err.Error(), want) {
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
		o.PluginConfig = file
		o.Host.Policy.MIG = flag
		if err := o.Complete(); err != nil || o.Host.Policy.MIG != want {
			t.Errorf("with the flag %q: got %q and %v", flag, o.Host.Policy.MIG, err)
		}
	}
}
