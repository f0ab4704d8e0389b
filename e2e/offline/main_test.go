// The suite offline proves that Headland supplies what a configuration needs, with nothing to reach but loopback.
package offline_test

import (
	"os"
	"testing"

	"github.com/headland-iac/headland/e2e/lab"
)

func TestMain(m *testing.M) { os.Exit(lab.Main(m)) }
