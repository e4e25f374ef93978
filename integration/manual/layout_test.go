package manual_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/integration/internal/manual"
)

func TestContributingMapsEveryInternalFolder(t *testing.T) {
	folders, err := os.ReadDir(root + "/internal")
	require.NoError(t, err)
	layout := manual.Read(t, root+"/CONTRIBUTING.md").Section(t, "## Where things live")
	for _, folder := range folders {
		assert.Contains(t, string(layout), "| `"+folder.Name()+"/` |")
	}
}
