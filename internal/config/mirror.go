package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/consumerdelay"
	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/mirror"
	"github.com/delayd/delayd/internal/rocketmq/convert"
	"github.com/delayd/delayd/internal/rocketmq/mqgroup"
	"github.com/delayd/delayd/message"
)

const (
	maxMirrors      = 64
	maxMirrorBuffer = 10_000_000
)

// Mirror republishes a topic with a delay. It is an entry of the file, or the flags of `delayd mirror`.
type Mirror struct {
	setting.Origin
	mirror.Settings
	// Cluster is the RocketMQ cluster that has both topics.
	Cluster string
}

// NewMirror returns a mirror with its defaults.
func NewMirror() Mirror {
	return Mirror{Settings: mirror.Settings{Buffer: consumerdelay.DefaultMaxMessages}}
}

func (m *Mirror) keys() []setting.Key {
	return []setting.Key{
		{Name: "group", Value: setting.Text(&m.Group, mqgroup.CheckGroup), Required: true,
			Usage: "the consumer `GROUP` that reads the topic; mirrors with the same one share the work"},
		{Name: "from", Value: setting.Text(&m.From, mqgroup.CheckTopic), Required: true, Usage: "the `TOPIC` to read"},
		{Name: "to", Value: setting.Text(&m.To, checkWritable), Required: true, Usage: "the `TOPIC` to write"},
		{Name: "delay", Value: setting.Duration(&m.Delay, 0), Required: true,
			Usage: "copy each message this `DURATION` after the broker stored it"},
		{Name: "buffer", Value: setting.Int(&m.Buffer, 1, maxMirrorBuffer), Usage: "keep at most `N` messages in memory"},
		{Name: "from-start", Value: setting.Choice(&m.FromStart, map[string]bool{"true": true, "false": false})},
		{Name: "cluster", Value: setting.Text(&m.Cluster, checkName)},
	}
}

// AddFlags declares the flags of `delayd mirror`, which are named as the keys are.
func (m *Mirror) AddFlags(flags *pflag.FlagSet) {
	setting.AddFlags(flags, m.keys()...)
	flags.BoolVar(&m.FromStart, "from-start", false, "begin a new group with the oldest message, and not with the next")
}

// ValidateFlags checks what [Mirror.AddFlags] declared.
func (m *Mirror) ValidateFlags(flags *pflag.FlagSet) error {
	for _, k := range m.keys() {
		if k.Required && !flags.Changed(k.Name) {
			return fmt.Errorf("--%s is missing; the form is: delayd mirror --group G --from TOPIC --to TOPIC2 --delay 30s", k.Name)
		}
	}
	if m.From == m.To {
		return errors.New("--from and --to are the same topic, so each message would be copied for ever; write to another")
	}
	return nil
}

// checkWritable accepts a topic that RocketMQ lets a producer send to.
func checkWritable(topic string) error {
	if invalid, ok := errors.AsType[*message.InvalidError](convert.CheckTopic(topic)); ok {
		return errors.New(invalid.Detail)
	}
	return nil
}

func (r *Routing) readMirrors(section *yaml.Node) error {
	return setting.ReadList(section, maxMirrors, "mirror", "group", func(node *yaml.Node) (err error) {
		m := NewMirror()
		m.Origin, err = setting.ReadKeys(node, node.Line, m.keys())
		r.Mirrors = append(r.Mirrors, m)
		return err
	})
}

func (r *Routing) validateMirrors() error {
	clusters := r.clusters()
	for i, m := range r.Mirrors {
		earlier := slices.IndexFunc(r.Mirrors[:i], func(other Mirror) bool { return other.Cluster == m.Cluster && other.Group == m.Group })
		switch {
		case m.Cluster == "":
			return setting.ErrorAt(m.Line, "this mirror has no `cluster`; name one of: %s", cmp.Or(strings.Join(clusters, ", "), "(none: add rocketmq, or clusters)"))
		case !slices.Contains(clusters, m.Cluster):
			return setting.Blame(m.LineOf("cluster"), "cluster", unknownName("cluster", m.Cluster, clusters))
		case earlier >= 0:
			return setting.ErrorAt(m.LineOf("group"), "the mirror on line %d has the group %s too; give each its own", r.Mirrors[earlier].Line, m.Group)
		case r.feeds(m.Cluster, m.To, m.From):
			return setting.ErrorAt(m.LineOf("to"), "what goes to %s comes back to %s, so each message would be copied for ever; write to another topic", m.To, m.From)
		}
	}
	return nil
}

// feeds reports whether messages of from end up in to: the two are the same, or mirrors join them.
func (r *Routing) feeds(cluster, from, to string) bool {
	reached := []string{from}
	for i := 0; i < len(reached); i++ {
		for _, m := range r.Mirrors {
			if m.Cluster == cluster && m.From == reached[i] && !slices.Contains(reached, m.To) {
				reached = append(reached, m.To)
			}
		}
	}
	return slices.Contains(reached, to)
}
