package hookcall

// RefusalArgs returns the arguments of a hook that stops the start with a reason, which a spec cannot do by itself.
func RefusalArgs(reason string) []string { return []string{Program, "refuse", reason} }

// ParseRefusal reads what RefusalArgs returned.
func ParseRefusal(args []string) (reason string, is bool) {
	if len(args) != 3 || args[0] != Program || args[1] != "refuse" {
		return "", false
	}
	return args[2], true
}
