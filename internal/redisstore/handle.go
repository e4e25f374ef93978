package redisstore

// Provider is a [View], or a public type that embeds a [Handle]. Its method is
// unexported, so the public type can give a scheduler the whole store without
// promising users any of it.
type Provider interface{ provide() View }

// Handle makes the type that embeds it a [Provider].
type Handle struct{ view View }

// Handle returns a handle to the view.
func (s View) Handle() Handle { return Handle{s} }

// From returns the view behind a provider.
func From(p Provider) View { return p.provide() }

func (h Handle) provide() View { return h.view }
func (s View) provide() View   { return s }
