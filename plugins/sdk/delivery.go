package sdk

// Delivery is what a connector promises of each record, whatever crashes.
type Delivery string

// The promises. The first implies the other two.
const (
	ExactlyOnce Delivery = "exactly-once"
	AtLeastOnce Delivery = "at-least-once" // A record may be repeated.
	AtMostOnce  Delivery = "at-most-once"  // A record may be lost.
)
