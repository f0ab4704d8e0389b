package planjson

import (
	"fmt"
	"io"

	"github.com/headland-iac/headland/internal/platform/jsonstream"
)

// Check is how a check block fared, or the conditions of one resource or output.
type Check struct {
	Address string `json:"address"`
	// Status is the engine's word: pass, fail, error or unknown.
	Status   string   `json:"status"`
	Problems []string `json:"problems,omitempty"`
}

// Health is what a plan says besides its changes.
type Health struct {
	// Managed counts the resources, changed or not.
	Managed int
	Checks  []Check
}

// checked is an object in the configuration, or one of its instances.
type checked struct {
	Address struct {
		Display string `json:"to_display"`
	} `json:"address"`
	Status   string `json:"status"`
	Problems []struct {
		Message string `json:"message"`
	} `json:"problems"`
	Instances []checked `json:"instances"`
}

// Health reads the plan that the outline was read from. The result holds no sensitive value.
func (o *Outline) Health(plan io.Reader) (health Health, err error) {
	r := jsonstream.NewReader(plan)
	err = r.Object(func(key string) error {
		switch key {
		case "resource_changes":
			return r.Elements(func() error {
				return r.Members(func(key string) error {
					if key != "mode" {
						return nil
					}
					mode, err := jsonstream.Decode[string](r, maxValue)
					if mode == "managed" {
						health.Managed++
					}
					return err
				})
			})
		case "checks":
			return r.Elements(func() error {
				object, err := jsonstream.Decode[checked](r, maxValue)
				health.Checks = append(health.Checks, o.checksOf(object)...)
				return err
			})
		}
		return nil
	})
	if err != nil {
		return health, fmt.Errorf("reading the plan's checks: %w", err)
	}
	return health, nil
}

func (o *Outline) checksOf(object checked) (checks []Check) {
	if len(object.Instances) == 0 {
		object.Instances = []checked{object}
	}
	for _, instance := range object.Instances {
		check := Check{Address: o.veil(instance.Address.Display), Status: instance.Status}
		for _, problem := range instance.Problems {
			if o.isSecret(problem.Message) || o.secrets.In(problem.Message) {
				problem.Message = "(the message holds a sensitive value)"
			}
			check.Problems = append(check.Problems, problem.Message)
		}
		checks = append(checks, check)
	}
	return checks
}
