package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/delayd/delayd/internal/config/setting"
	"github.com/delayd/delayd/internal/destination"
)

// The file's topology section places RocketMQ's brokers in rooms, and rooms in regions.

// labelShape leaves the length to checkLabel: a counted repeat of these Unicode tables takes 10 MB.
var labelShape = regexp.MustCompile(`^[^\pC\pZ:]+$`)

func (r *Routing) readTopology(section *yaml.Node) error {
	_, err := setting.ReadKeys(section, section.Line, []setting.Key{
		{Name: "brokers", Section: r.readBrokers}, {Name: "regions", Section: r.readRegions},
	})
	return err
}

func (r *Routing) readBrokers(section *yaml.Node) error {
	r.Topology.Brokers, r.brokerLines = map[string]string{}, map[string]int{}
	return setting.ReadNamed(section, setting.MaxItems, checkLabel, func(broker string, line int, node *yaml.Node) error {
		var room string
		_, err := setting.Key{Value: setting.Text(&room, setting.CheckNamedRoom)}.Read(node)
		r.Topology.Brokers[broker], r.brokerLines[broker] = room, line
		return err
	})
}

func (r *Routing) readRegions(section *yaml.Node) error {
	r.Topology.Regions, r.regionLines = map[string]string{}, map[string]int{}
	return setting.ReadNamed(section, setting.MaxItems, checkLabel, func(region string, line int, node *yaml.Node) error {
		r.regionLines[region] = line
		var rooms []string
		if _, err := (setting.Key{Value: setting.Distinct(&rooms, setting.CheckNamedRoom)}).Read(node); err != nil {
			return err
		}
		for _, room := range rooms {
			if other, ok := r.Topology.Regions[room]; ok {
				return fmt.Errorf("the room %q is already in the region %s; keep it in one", room, other)
			}
			r.Topology.Regions[room] = region
		}
		return nil
	})
}

func (r *Routing) validateBrokers() error {
	clusters := r.clusters()
	for _, broker := range slices.Sorted(maps.Keys(r.brokerLines)) {
		if cluster, _, qualified := strings.Cut(broker, "/"); qualified && !slices.Contains(clusters, cluster) {
			return setting.Blame(r.brokerLines[broker], broker, unknownName("cluster", cluster, clusters))
		}
	}
	return nil
}

// validateRegions finds a table that was written as `ROOM: REGION`, and not as `REGION: [ROOM]`.
func (r *Routing) validateRegions() error {
	rooms := slices.Collect(maps.Values(r.Topology.Brokers))
	for _, entry := range r.Destinations {
		if cluster, ok := entry.Settings.(*destination.RocketMQ); ok {
			rooms = append(rooms, cluster.Room)
		}
	}
	for _, region := range slices.Sorted(maps.Keys(r.regionLines)) {
		if slices.Contains(rooms, region) && r.Topology.Regions[region] != region {
			return setting.ErrorAt(r.regionLines[region], "%s is a room; write each region and then its rooms, as `east: [%[1]s]`", region)
		}
	}
	return nil
}

func checkLabel(label string) error {
	if !labelShape.MatchString(label) || utf8.RuneCountInString(label) > 255 {
		return errors.New("a broker or region goes by a name of 1 to 255 characters, with no space or colon; " +
			"write `NAME: ROOM`, with a space after the colon")
	}
	return nil
}
