//go:build integration

package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/delayd/delayd/internal/testing/servers"
)

func TestMain(m *testing.M) { os.Exit(servers.Main(m)) }

// chromium is the browser that the tests share. It ends with the sandbox, and its profile goes with it.
var chromium = sync.OnceValues(func() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("%w; install it (on Debian: apt-get install chromium)", err)
	}
	// chromedp adds a fresh --user-data-dir, and --no-sandbox for root alone.
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path)}
	for _, name := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync",
		"disable-dev-shm-usage",               // A container's is too small.
		"hide-scrollbars", "disable-lcd-text", // for the screenshots
	} {
		options = append(options, chromedp.Flag(name, true))
	}
	allocator, _ := chromedp.NewExecAllocator(context.Background(), options...)
	browser, _ := chromedp.NewContext(allocator)
	return browser, chromedp.Do(browser)
})
