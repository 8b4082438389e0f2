package problem

// A Transient is a failure that a retry may fix. Its Message and Remedy are safe to show to a caller. Unlike an Error,
// it does not fail a run.
type Transient struct {
	Message, Remedy string
	Cause           error // for the log
}

func (t *Transient) Error() string { return t.Message + ": " + t.Cause.Error() }

func (t *Transient) Unwrap() error { return t.Cause }
