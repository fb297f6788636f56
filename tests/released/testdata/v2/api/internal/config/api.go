package config

// Config is here because probe.Options names it. Its fields are not part of the API.
type Config struct{}

// BuiltIn is here because probe.BuiltIn returns it.
type BuiltIn struct {
	Fixed       []string
	Replaceable []string
}
