package config

// Config is here because probe.Options names it. Its fields are not part of the API.
type Config struct{}
