package spec

import (
	"slices"
	"strings"

	"github.com/logchute/logchute/plugins/sdk"
)

// DefaultSourceDelivery is the most that a source promises unless it is asked.
const DefaultSourceDelivery = sdk.ExactlyOnce

// deliveries run from the strongest to the weakest. A connector that can keep one
// promise can keep those after it.
func deliveries() []string {
	return []string{string(sdk.ExactlyOnce), string(sdk.AtLeastOnce), string(sdk.AtMostOnce)}
}

// rank puts a promise that only a newer release knows with the weakest.
func rank(delivery sdk.Delivery) int {
	if i := slices.Index(deliveries(), string(delivery)); i >= 0 {
		return i
	}
	return len(deliveries()) - 1
}

func weaker(a, b sdk.Delivery) sdk.Delivery { return sdk.Delivery(deliveries()[max(rank(a), rank(b))]) }

func deliveryOption() sdk.Option {
	return sdk.Option{
		Name: "delivery", Type: sdk.String, Choices: deliveries(),
		Doc: "What it promises of each record through a crash. The default is the most that its type can.",
	}
}

// delivery returns what a connector is asked to promise, if anything.
func (b *builder) delivery(v *value, most sdk.Delivery, connector string) sdk.Delivery {
	asked := sdk.Delivery(v.string())
	if asked != "" && rank(asked) < rank(most) {
		b.blame(v, "the %s cannot promise %s; use %s, or leave the key out", connector, v.shown(), strings.Join(deliveries()[rank(most):], " or "))
	}
	return asked
}
