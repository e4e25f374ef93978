package cron

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // The host may have no zones of its own.

	"github.com/delayd/delayd/message"
)

const (
	maxZoneNameBytes = 64
	// maxCachedZones is well over the 600 or so names that IANA has.
	maxCachedZones = 1024
	secondsPerDay  = 24 * 60 * 60
)

var (
	// zoneName has the shape of IANA's names. A file system takes more, such as Europe//Berlin.
	zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)
	// hostsOwnZone matches names that some hosts can load, but that aren't the same zone everywhere.
	hostsOwnZone = regexp.MustCompile(`(?i)^(local|localtime|posixrules|factory|(posix|right|systemv)/.*)$`)
	zoneNameWord = regexp.MustCompile(`[a-z]+`)
)

// zones caches locations, since [time.LoadLocation] reads a file and every tick needs its zone.
var zones zoneCache

type zoneCache struct {
	mu     sync.RWMutex
	byName map[string]*time.Location
}

func (c *zoneCache) get(name string) *time.Location {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byName[name]
}

func (c *zoneCache) put(name string, location *time.Location) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName == nil || len(c.byName) >= maxCachedZones {
		c.byName = make(map[string]*time.Location)
	}
	c.byName[name] = location
}

func parseZone(name string) (*time.Location, error) {
	if name == "" {
		return time.UTC, nil
	}
	if location := zones.get(name); location != nil {
		return location, nil
	}
	location := loadZone(name)
	if location == nil {
		return nil, &message.InvalidError{Field: "timezone", Detail: fmt.Sprintf("%.64q %s", name, zoneAdvice(name))}
	}
	zones.put(name, location)
	return location, nil
}

// loadZone returns nil unless IANA has the name.
func loadZone(name string) *time.Location {
	if len(name) > maxZoneNameBytes || !zoneName.MatchString(name) || hostsOwnZone.MatchString(name) {
		return nil
	}
	location, err := time.LoadLocation(name)
	if err != nil {
		return nil
	}
	return location
}

// zoneAdvice continues a sentence that starts with a name that loadZone refused.
func zoneAdvice(name string) string {
	const fix = "use an IANA name, such as Europe/Berlin or Asia/Shanghai, or leave it out for UTC"
	switch {
	case len(name) > maxZoneNameBytes:
		return "is too long to be a zone; " + fix
	case hostsOwnZone.MatchString(name):
		return "depends on the host, so nodes could disagree; " + fix
	}
	words := strings.Join(strings.Fields(strings.ToLower(name)), "_")
	capitalized := zoneNameWord.ReplaceAllStringFunc(words, func(word string) string {
		return strings.ToUpper(word[:1]) + word[1:]
	})
	for _, guess := range []string{strings.TrimSpace(name), capitalized, strings.ToUpper(words)} {
		if loadZone(guess) != nil {
			return "is not a known zone; write " + guess
		}
	}
	return "is not a known zone; " + fix
}

// offsetAt returns the zone's offset at an instant, and a later instant up to which it holds.
func offsetAt(location *time.Location, instant int64) (offset, end int64) {
	t := time.Unix(instant, 0).In(location)
	_, seconds := t.Zone()
	_, bound := t.ZoneBounds()
	switch {
	case bound.IsZero():
		return int64(seconds), never
	case !bound.After(t):
		// Past a zone's listed changes, Go ends each year after 365 days. On the
		// last day of a leap year, that end has gone by.
		return int64(seconds), bound.Unix() + secondsPerDay
	}
	return int64(seconds), bound.Unix()
}

// highestReading returns the latest wall-clock time that the zone has shown up to an
// instant. That is the time it shows then, unless the clocks were just set back.
func highestReading(location *time.Location, instant int64) int64 {
	// No clock was ever set back by more than a day. The walk goes forwards,
	// because the start that ZoneBounds gives can be wrong after a zone's last listed change.
	highest := int64(-never)
	for start := instant - secondsPerDay; start <= instant; {
		offset, end := offsetAt(location, start)
		highest = max(highest, min(end-1, instant)+offset)
		start = end
	}
	return highest
}
