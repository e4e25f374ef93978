package protocol

import (
	"errors"
	"strconv"
)

// An Endpoint is one server of a broker: its master or one of its slaves.
type Endpoint struct {
	Broker string
	ID     int64
	Addr   string
}

// located is an endpoint, and where its quoted address stands in a body.
type located struct {
	Endpoint
	start, end int
}

// Endpoints lists the servers in the response to [RequestRoute] or [RequestBrokers].
func Endpoints(body []byte) ([]Endpoint, error) {
	found, err := locateEndpoints(body)
	endpoints := make([]Endpoint, len(found))
	for i, l := range found {
		endpoints[i] = l.Endpoint
	}
	return endpoints, err
}

// RewriteAddrs replaces each server's address in the response to [RequestRoute] or [RequestBrokers].
// Every other byte stays, since clients differ in the JSON they read: some need bare numbers as keys,
// and one splits the addresses by hand.
func RewriteAddrs(body []byte, replace func(Endpoint) (string, error)) ([]byte, error) {
	found, err := locateEndpoints(body)
	if err != nil {
		return nil, err
	}
	rewritten, copied := make([]byte, 0, len(body)), 0
	for _, l := range found {
		addr, err := replace(l.Endpoint)
		if err != nil {
			return nil, err
		}
		rewritten = appendQuoted(append(rewritten, body[copied:l.start]...), addr)
		copied = l.end
	}
	return append(rewritten, body[copied:]...), nil
}

func locateEndpoints(body []byte) ([]located, error) {
	var found []located
	s := scanner{data: body}
	readBroker := func() { found = s.appendEndpoints(found) }
	s.members(func(name []byte) {
		switch {
		case s.skipNull():
		case string(name) == "brokerDatas":
			s.list('[', ']', readBroker)
		case string(name) == "brokerAddrTable":
			s.members(func([]byte) { readBroker() })
		default:
			s.value()
		}
	})
	if !s.finished() {
		return nil, errors.New("it is not a name server's list of brokers")
	}
	return found, nil
}

// appendEndpoints reads one broker's entry, in which the name may follow the addresses.
func (s *scanner) appendEndpoints(found []located) []located {
	var broker string
	first := len(found)
	s.members(func(name []byte) {
		switch {
		case s.skipNull():
		case string(name) == "brokerName":
			broker = s.text()
		case string(name) == "brokerAddrs":
			s.members(func(key []byte) {
				id, err := strconv.ParseInt(string(key), 10, 64)
				if err != nil || s.peek() != '"' {
					s.fail()
				}
				start := s.at
				addr := s.text()
				found = append(found, located{Endpoint{ID: id, Addr: addr}, start, s.at})
			})
		default:
			s.value()
		}
	})
	for i := first; i < len(found); i++ {
		if found[i].Broker = broker; broker == "" {
			s.fail()
		}
	}
	return found
}
