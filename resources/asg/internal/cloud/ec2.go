package cloud

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"
)

// maxFilterValues is the most values that EC2 takes in a call's filters.
const maxFilterValues = 200

// Template is a launch template, with the numbers behind $Default and $Latest.
type Template struct {
	ID      string `xml:"launchTemplateId"`
	Name    string `xml:"launchTemplateName"`
	Default int64  `xml:"defaultVersionNumber"`
	Latest  int64  `xml:"latestVersionNumber"`
}

// Template finds a launch template by its id or, for no id, by its name.
func (r *Region) Template(ctx context.Context, id, name string) (template Template, ok bool, err error) {
	key := "id " + id
	if id == "" {
		key = "name " + name
	}
	found, err := r.templates.get(ctx, key)
	template, ok = found[key]
	return template, ok, err
}

// readTemplates lists them all: asked for by id, one that is missing would fail the others.
func (r *Region) readTemplates(ctx context.Context, _ []string) (map[string]Template, error) {
	found := map[string]Template{}
	err := r.ec2.eachPage(ctx, "DescribeLaunchTemplates", url.Values{"MaxResults": {"200"}}, func(p page) {
		for _, template := range p.Templates {
			found["id "+template.ID], found["name "+template.Name] = template, template
		}
	})
	return found, err
}

// Machine is what EC2 knows of an instance, and Auto Scaling does not.
type Machine struct {
	ID       string    `xml:"instanceId"`
	Address  string    `xml:"privateIpAddress"`
	Launched time.Time `xml:"launchTime"`
}

// Machines returns at least those of the instances that EC2 knows yet, by id. The
// result must not be modified.
func (r *Region) Machines(ctx context.Context, ids []string) (map[string]Machine, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return r.machines.get(ctx, ids...)
}

func (r *Region) readMachines(ctx context.Context, ids []string) (map[string]Machine, error) {
	found := map[string]Machine{}
	for some := range slices.Chunk(ids, maxFilterValues) {
		query := url.Values{"MaxResults": {"1000"}, "Filter.1.Name": {"instance-id"}}
		for i, id := range some {
			query.Set(fmt.Sprint("Filter.1.Value.", i+1), id)
		}
		err := r.ec2.eachPage(ctx, "DescribeInstances", query, func(p page) {
			for _, machine := range p.Machines {
				found[machine.ID] = machine
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}

// Zones returns the region's availability zones, without local and carrier zones.
func (r *Region) Zones(ctx context.Context) ([]string, error) {
	zones, err := r.ec2.call(ctx, "DescribeAvailabilityZones", url.Values{
		"Filter.1.Name": {"zone-type"}, "Filter.1.Value.1": {"availability-zone"},
		"Filter.2.Name": {"state"}, "Filter.2.Value.1": {"available"},
	})
	return zones.Zones, err
}
