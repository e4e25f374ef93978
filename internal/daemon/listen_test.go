package daemon

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARenewedCertificateIsPickedUpAndAHalfWrittenOneIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		old, renewed := new(tls.Certificate), new(tls.Certificate)
		onDisk, fault := old, error(nil)
		var log strings.Builder
		config, err := newTLS(func() (*tls.Certificate, error) { return onDisk, fault }, slog.New(slog.NewTextHandler(&log, nil)))
		require.NoError(t, err)
		servedAfter := func(d time.Duration) *tls.Certificate {
			time.Sleep(d)
			certificate, err := config.GetCertificate(nil)
			require.NoError(t, err)
			return certificate
		}

		onDisk, fault = nil, errors.New("the key doesn't match")
		assert.Same(t, old, servedAfter(certificateTTL))
		assert.Same(t, old, servedAfter(certificateTTL))
		assert.Equal(t, 1, strings.Count(log.String(), "doesn't match"))

		onDisk, fault = renewed, nil
		assert.Same(t, old, servedAfter(0), "the files are not read for each connection")
		assert.Same(t, renewed, servedAfter(certificateTTL))
	})
}

func TestAMirrorsStatusIsNotForOtherSites(t *testing.T) {
	handler := refuseOtherSites(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), []string{"mirror.test"})
	for host, status := range map[string]int{"127.0.0.1": 200, "mirror.test": 200, "other.test": 403} {
		w := httptest.NewRecorder()
		handler(w, httptest.NewRequest(http.MethodGet, "http://"+host+"/status", nil))
		assert.Equal(t, status, w.Code, host)
	}
}
