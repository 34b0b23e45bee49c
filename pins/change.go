package pins

// Change is a pin that was added, removed or updated between two locks.
type Change struct {
	Kind Kind `json:"kind"`
	// Pin is the pin's name.
	Pin string `json:"pin"`
	// Old and New are versions. Old is empty for an added pin, and New for a removed one.
	Old string `json:"old"`
	New string `json:"new"`
	// Security marks a .deb that a security suite published.
	Security bool `json:"security"`
	// Note has further detail, such as why Old equals New.
	Note string `json:"note,omitempty"`
	// On lists the affected targets, such as "debian-13/amd64". It is empty if all
	// that have this kind of pin are affected.
	On []string `json:"on,omitempty"`
}
