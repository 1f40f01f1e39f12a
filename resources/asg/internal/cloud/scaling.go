package cloud

import (
	"context"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
)

// pageSize is the most that Auto Scaling returns at once, and the most names that it takes.
const pageSize = 100

type paginator[Page any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*autoscaling.Options)) (*Page, error)
}

// collect reads pages until it has enough items, or there are no more.
func collect[Page, T any](ctx context.Context, pages paginator[Page], enough int, items func(*Page) []T) (all []T, err error) {
	for len(all) < enough && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		all = append(all, items(page)...)
	}
	return all, nil
}

// Group returns a group, which must not be modified, or nil if there is none.
func (r *Region) Group(ctx context.Context, name string) (*types.AutoScalingGroup, error) {
	found, err := r.groups.get(ctx, name)
	return found[name], err
}

func (r *Region) readGroups(ctx context.Context, names []string) (map[string]*types.AutoScalingGroup, error) {
	found := map[string]*types.AutoScalingGroup{}
	for some := range slices.Chunk(names, pageSize) {
		pages := autoscaling.NewDescribeAutoScalingGroupsPaginator(r.Scaling,
			&autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: some, MaxRecords: aws.Int32(pageSize)})
		groups, err := collect(ctx, pages, math.MaxInt, func(p *autoscaling.DescribeAutoScalingGroupsOutput) []types.AutoScalingGroup {
			return p.AutoScalingGroups
		})
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			found[aws.ToString(group.AutoScalingGroupName)] = &group
		}
	}
	return found, nil
}

// Topics lists, by topic, the types of notification that a group sends.
type Topics map[string][]string

// Topics returns a group's notifications, which must not be modified.
func (r *Region) Topics(ctx context.Context, group string) (Topics, error) {
	found, err := r.topics.get(ctx, group)
	return found[group], err
}

func (r *Region) readTopics(ctx context.Context, groups []string) (map[string]Topics, error) {
	found := map[string]Topics{}
	for some := range slices.Chunk(groups, pageSize/2) {
		pages := autoscaling.NewDescribeNotificationConfigurationsPaginator(r.Scaling,
			&autoscaling.DescribeNotificationConfigurationsInput{AutoScalingGroupNames: some, MaxRecords: aws.Int32(pageSize)})
		entries, err := collect(ctx, pages, math.MaxInt, func(p *autoscaling.DescribeNotificationConfigurationsOutput) []types.NotificationConfiguration {
			return p.NotificationConfigurations
		})
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			group, topic := aws.ToString(entry.AutoScalingGroupName), aws.ToString(entry.TopicARN)
			if found[group] == nil {
				found[group] = Topics{}
			}
			found[group][topic] = append(found[group][topic], aws.ToString(entry.NotificationType))
		}
	}
	return found, nil
}

// HasConfiguration reports whether a launch configuration exists.
func (r *Region) HasConfiguration(ctx context.Context, name string) (bool, error) {
	pages := autoscaling.NewDescribeLaunchConfigurationsPaginator(r.Scaling,
		&autoscaling.DescribeLaunchConfigurationsInput{LaunchConfigurationNames: []string{name}})
	found, err := collect(ctx, pages, 1, func(p *autoscaling.DescribeLaunchConfigurationsOutput) []types.LaunchConfiguration {
		return p.LaunchConfigurations
	})
	return len(found) > 0, err
}

// WarmPool returns the instances in a group's warm pool.
func (r *Region) WarmPool(ctx context.Context, group string) (instances []types.Instance, err error) {
	pages := autoscaling.NewDescribeWarmPoolPaginator(r.Scaling, &autoscaling.DescribeWarmPoolInput{AutoScalingGroupName: &group})
	return collect(ctx, pages, math.MaxInt, func(p *autoscaling.DescribeWarmPoolOutput) []types.Instance { return p.Instances })
}

// Activities returns the latest of what a group has done, newest first.
func (r *Region) Activities(ctx context.Context, group string) ([]types.Activity, error) {
	pages := autoscaling.NewDescribeScalingActivitiesPaginator(r.Scaling,
		&autoscaling.DescribeScalingActivitiesInput{AutoScalingGroupName: &group})
	return collect(ctx, pages, 1, func(p *autoscaling.DescribeScalingActivitiesOutput) []types.Activity { return p.Activities })
}

// Refresh returns the instance refresh with the id, or for no id the group's latest.
// It is nil if there is none.
func (r *Region) Refresh(ctx context.Context, group, id string) (*types.InstanceRefresh, error) {
	input := &autoscaling.DescribeInstanceRefreshesInput{AutoScalingGroupName: &group}
	if id != "" {
		input.InstanceRefreshIds = []string{id}
	}
	pages := autoscaling.NewDescribeInstanceRefreshesPaginator(r.Scaling, input)
	found, err := collect(ctx, pages, 1, func(p *autoscaling.DescribeInstanceRefreshesOutput) []types.InstanceRefresh {
		return p.InstanceRefreshes
	})
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}
