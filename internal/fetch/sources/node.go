package sources

// Node is what npm is set to use.
type Node struct {
	Registry Registry
	// Mirror says that Registry is not the default.
	Mirror bool
	// Scopes has the registry of a scope such as "@team".
	Scopes map[string]Registry
}

// Node returns npm's registries.
func (h Host) Node() (Node, error) {
	npm, logins, err := h.npm()
	if err != nil {
		return Node{}, err
	}
	// npm has checked the addresses.
	withLogins := func(address string) Registry {
		r, _ := NewRegistry(address, "")
		r.logInWith(logins)
		return r
	}
	n := Node{Registry: withLogins(npm.URL), Mirror: npm.From != "", Scopes: map[string]Registry{}}
	for scope, address := range npm.Scopes {
		n.Scopes[scope] = withLogins(address)
	}
	return n, nil
}
