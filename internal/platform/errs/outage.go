package errs

// Outage is the failure of storage that may work again by itself. It is no refusal,
// so its code is Internal, but users are told what is wrong and to try again.
type Outage struct {
	// Message is fit for users. Cause is only for the log.
	Message string
	Cause   error
	// Full means that the storage has no room.
	Full bool
}

func (o *Outage) Error() string { return o.Message + ": " + o.Cause.Error() }

func (o *Outage) Unwrap() error { return o.Cause }
