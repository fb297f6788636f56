package cdi

import (
	"github.com/davit-project/davit/devices"
	"tags.cncf.io/container-device-interface/specs-go"
)

const All = "all"

const DefaultVersion = "0.5.0"

func Encode(spec *specs.Spec, format Format) ([]byte, error) { panic(0) }

type Format string

const JSON Format = "json"

func Make(kind devices.Kind, all []devices.Device, options Options) (*specs.Spec, error) { panic(0) }

type Options struct {
	Version    string
	HookPath   string
	Plain      *Plain
	BindNodes  bool
	NodeGroups map[string]uint32
}

type Plain struct {
	Mounts      []*specs.Mount
	NodeAliases map[string][]string
}

const YAML Format = "yaml"
