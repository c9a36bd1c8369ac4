package config

// Problem is one mistake in the configuration.
type Problem struct {
	// Source is the place, such as "config.yaml:12".
	Source string `json:"source"`
	// Message says what is wrong and what would be right.
	Message string `json:"message"`
}

// String reads "place: message".
func (p Problem) String() string { return p.Source + ": " + p.Message }
