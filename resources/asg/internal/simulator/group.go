package simulator

import (
	"encoding/xml"
	"time"
)

// Group is an Auto Scaling group, in the shape in which AWS describes it.
type Group struct {
	AutoScalingGroupName, AutoScalingGroupARN string
	MinSize, MaxSize, DesiredCapacity         int

	LaunchConfigurationName string `xml:",omitempty"`
	LaunchTemplate          *Specification
	MixedInstancesPolicy    *Mixed

	AvailabilityZones                       []string `xml:"AvailabilityZones>member"`
	VPCZoneIdentifier, HealthCheckType      string
	HealthCheckGracePeriod, DefaultCooldown int
	PlacementGroup                          string   `xml:",omitempty"`
	MaxInstanceLifetime                     int      `xml:",omitempty"`
	TerminationPolicies                     []string `xml:"TerminationPolicies>member"`
	NewInstancesProtectedFromScaleIn        bool
	DeletionProtection, Status              string `xml:",omitempty"`

	LoadBalancerNames     []string `xml:"LoadBalancerNames>member"`
	TargetGroupARNs       []string `xml:"TargetGroupARNs>member"`
	SuspendedProcesses    processes
	EnabledMetrics        metrics
	Tags                  []Tag       `xml:"Tags>member"`
	Instances             []*Instance `xml:"Instances>member"`
	WarmPoolConfiguration *WarmPool

	// Retains says that a termination hook is abandoned, under a policy that then retains the instance.
	Retains bool `xml:"-"`

	Topics map[string][]string `xml:"-"`
	// Fewest is the fewest instances that served at any tick since a test has set it.
	Fewest int `xml:"-"`
	// Undrained counts the instances that a call terminated while a balancer still used them.
	Undrained int `xml:"-"`

	activities []activity
	refreshes  []*refresh
}

// AWS describes each element of these lists as a structure.
type (
	processes []string
	metrics   []string
)

func (p processes) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	return encodeAs("ProcessName", p, e, start)
}

func (m metrics) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	return encodeAs("Metric", m, e, start)
}

func encodeAs(field string, values []string, e *xml.Encoder, start xml.StartElement) error {
	var list struct {
		Inner string `xml:",innerxml"`
	}
	for _, value := range values {
		list.Inner += wrap("member", element(field, value))
	}
	return e.EncodeElement(list, start)
}

// Specification names a version of a template.
type Specification struct{ LaunchTemplateId, LaunchTemplateName, Version string }

// Mixed is a mixed instances policy.
type Mixed struct {
	Template  *Specification `xml:"LaunchTemplate>LaunchTemplateSpecification"`
	Overrides []Override     `xml:"LaunchTemplate>Overrides>member"`
	Base      int            `xml:"InstancesDistribution>OnDemandBaseCapacity"`
	Percent   int            `xml:"InstancesDistribution>OnDemandPercentageAboveBaseCapacity"`
	Spot      string         `xml:"InstancesDistribution>SpotAllocationStrategy"`
}

// Override is one type of instance in a mixed policy.
type Override struct {
	InstanceType     string
	WeightedCapacity string `xml:",omitempty"`
}

// Tag is a tag of a group.
type Tag struct {
	Key, Value        string
	PropagateAtLaunch bool
}

// Instance is an instance of a group.
type Instance struct {
	InstanceId, AvailabilityZone, HealthStatus, LifecycleState string
	LaunchConfigurationName, WeightedCapacity                  string `xml:",omitempty"`
	LaunchTemplate                                             *Specification
	ProtectedFromScaleIn                                       bool

	Address     string `xml:"-"`
	born, since int
}

const retained = "Terminating:Retained"

// Ended reports whether the instance is terminated, or will be with no further call.
func (i *Instance) Ended() bool { return i.LifecycleState == "Terminating" }

// Version returns the version of the instance's template, or its launch configuration.
func (i *Instance) Version() string {
	if i.LaunchTemplate == nil {
		return i.LaunchConfigurationName
	}
	return i.LaunchTemplate.Version
}

type activity struct {
	StatusCode, StatusMessage, Cause string
	StartTime                        time.Time
}
