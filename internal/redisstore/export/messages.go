package export

import (
	"context"
	"errors"

	"github.com/delayd/delayd/internal/redisstore/export/spill"
	"github.com/delayd/delayd/internal/redisstore/keys"
	"github.com/delayd/delayd/internal/redisstore/namespace"
	"github.com/delayd/delayd/internal/redisstore/record"
	"github.com/delayd/delayd/internal/redisstore/script"
	"github.com/delayd/delayd/message"
)

// maxLoadBytes ends a batch of the large bodies that an export reads at once.
const maxLoadBytes = 4 << 20

func (e exporter) messages(ctx context.Context) error {
	for _, sh := range e.ns.Shards {
		if err := e.messagesOf(ctx, sh); err != nil {
			return err
		}
	}
	return nil
}

// messagesOf scans the records, which stay in one hash while their members move
// among sets and claims, and sorts them into each topic's order of delivery. So an
// import needs no sequence numbers, and can run while nodes deliver.
func (e exporter) messagesOf(ctx context.Context, sh *keys.Shard) error {
	sorter := spill.New(sortMemoryBytes)
	defer sorter.Close()
	err := e.scan(ctx, sh, "records", func(a script.Answer) error {
		var page []scanned
		for a.More() {
			var s scanned
			a = a.Scan((*string)(&s.ref), &s.Raw, &s.Claimed)
			page = append(page, s)
		}
		return e.sortPage(ctx, page, sorter)
	})
	if err != nil {
		return err
	}
	return sorter.Drain(func(_, packed string) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return e.visit(unpack(packed).entry())
	})
}

// sortPage gives the sorter a page's records, each with its body.
func (e exporter) sortPage(ctx context.Context, page []scanned, sorter *spill.Sorter) error {
	for len(page) > 0 {
		var lacking []*record.Record
		count := 0
		for size := 0; count < len(page) && size < maxLoadBytes; count++ {
			s := &page[count]
			if err := s.decodeOrClear(); err != nil {
				return err
			}
			if s.LacksBody() {
				lacking, size = append(lacking, &s.Record), size+s.MaxBytes()
			}
		}
		if err := e.ns.LoadBodies(ctx, lacking...); err != nil {
			return err
		}
		for i := range count {
			if err := e.sortRecord(ctx, &page[i], sorter); err != nil {
				return err
			}
		}
		clear(page[:count]) // It frees the bodies.
		page = page[count:]
	}
	return nil
}

func (e exporter) sortRecord(ctx context.Context, s *scanned, sorter *spill.Sorter) error {
	// If the body is gone, the message has moved on since it was read. If it hasn't, it is corrupt.
	for s.LacksBody() {
		a, err := e.ns.RunOne(ctx, e.ns.ReadOp(s.ref))
		if err != nil || a.Code == script.Done {
			return err
		}
		raw, claimed := namespace.RawRecord(a)
		if raw == s.Raw {
			break
		}
		s.Snapshot = record.Snapshot{Raw: raw, Claimed: claimed}
		if err := s.decodeOrClear(); err != nil {
			return err
		}
		if err := e.ns.LoadBodies(ctx, &s.Record); err != nil {
			return err
		}
	}
	order := record.AppendU48(record.AppendU48(append([]byte(s.Topic), 0), s.DueMs), s.Seq)
	return sorter.Add(string(order)+string(s.ref), s.pack())
}

type scanned struct {
	ref record.Ref
	record.Snapshot
}

// decodeOrClear leaves a corrupt record empty. Only a newer format is an error.
func (s *scanned) decodeOrClear() error {
	err := s.Decode(s.ref, s.Raw)
	if errors.Is(err, record.ErrCorrupt) {
		s.Record = record.Record{}
		return nil
	}
	return err
}

// pack returns the record as the sorter holds it: whether it is claimed, the lengths
// of its ref and of its bytes, those two, and a body that is stored apart.
func (s *scanned) pack() string {
	head := []byte{0}
	if s.Claimed {
		head[0] = 1
	}
	head = record.AppendU48(record.AppendU48(head, int64(len(s.ref))), int64(len(s.Raw)))
	var body []byte
	if s.BodyApart {
		body = s.Body
	}
	return string(head) + string(s.ref) + s.Raw + string(body)
}

func unpack(packed string) *scanned {
	const refAt = 1 + 2*record.U48Bytes
	rawAt := refAt + record.U48(packed[1:])
	bodyAt := rawAt + record.U48(packed[1+record.U48Bytes:])
	s := &scanned{record.Ref(packed[refAt:rawAt]), record.Snapshot{Raw: packed[rawAt:bodyAt], Claimed: packed[0] == 1}}
	_ = s.decodeOrClear() // It has passed once.
	if body := packed[bodyAt:]; body != "" {
		s.Body = []byte(body)
	}
	return s
}

// entry returns only what an import takes, so that one bad record can't spoil a backup.
func (s *scanned) entry() Entry {
	m := messageOf(&s.Record)
	m.MaybeSent = m.MaybeSent || s.Claimed
	if lost := s.LacksBody() && s.Reason != message.ReasonCorrupt; lost || m.Validate() != nil {
		id, orderKey := s.ref.Split()
		return &Corrupt{ID: id, OrderKey: orderKey, Record: []byte(s.Raw)}
	}
	return m
}
