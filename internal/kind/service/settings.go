package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/applicationautoscaling"
	scalingtypes "github.com/aws/aws-sdk-go-v2/service/applicationautoscaling/types"

	"github.com/firstgo-dev/firstgo/internal/diag"
	"github.com/firstgo-dev/firstgo/internal/kind/service/ecsjson"
	"github.com/firstgo-dev/firstgo/internal/rollout"
	"github.com/firstgo-dev/firstgo/internal/unit"
)

// The keys of a service definition, by what a change to one does.
var (
	// identifying keys say which service and revision is meant, and are no settings.
	identifying = []string{"serviceName", "cluster", "taskDefinition"}
	// fixed keys are set when the service is created.
	fixed = []string{"launchType", "schedulingStrategy", "deploymentController", "role"}
	// restarting keys reach only new tasks, so a change comes with a deployment.
	restarting = []string{
		"capacityProviderStrategy", "enableExecuteCommand", "loadBalancers", "networkConfiguration", "platformVersion",
		"serviceConnectConfiguration", "serviceRegistries", "volumeConfigurations", "vpcLatticeConfigurations",
	}
	// gradual keys reach only new tasks too, but are not worth replacing the old ones for.
	gradual = []string{"enableECSManagedTags", "placementConstraints", "placementStrategy", "propagateTags"}
)

// unset is the value that takes a setting away, or nil if there is none.
func unset(key string) any {
	switch key {
	case "capacityProviderStrategy", "loadBalancers", "placementConstraints", "placementStrategy",
		"serviceRegistries", "volumeConfigurations", "vpcLatticeConfigurations":
		return []any{}
	case "serviceConnectConfiguration":
		return ecsjson.Doc{"enabled": false}
	case "enableExecuteCommand", "enableECSManagedTags":
		return false
	case "healthCheckGracePeriodSeconds":
		return 0.0
	case "propagateTags":
		return "NONE"
	}
	return nil
}

func without(doc ecsjson.Doc, keys ...string) ecsjson.Doc {
	rest := ecsjson.Clone(doc)
	maps.DeleteFunc(rest, func(key string, _ any) bool { return slices.Contains(keys, key) })
	return rest
}

func keysOf(doc ecsjson.Doc) []string { return slices.Sorted(maps.Keys(doc)) }

// topKey is the key of the service definition that a field lies under.
func topKey(field unit.Field) string {
	return field.Name[:strings.IndexAny(field.Name+".", ".[")]
}

// diffSettings compares the settings that wanted names with the live ones. What it leaves out is not its business.
func diffSettings(live, wanted ecsjson.Doc) []unit.Field {
	live, wanted = ecsjson.Pick(live, keysOf(wanted)...), without(wanted, "role")
	if config := ecsjson.Object(live, "deploymentConfiguration"); config != nil {
		live["deploymentConfiguration"] = ecsjson.Pick(config, keysOf(ecsjson.Object(wanted, "deploymentConfiguration"))...)
	}
	// ECS may show what LATEST stands for, on Linux and on Windows.
	if wanted["platformVersion"] == "LATEST" && (live["platformVersion"] == "1.4.0" || live["platformVersion"] == "1.0.0") {
		live["platformVersion"] = "LATEST"
	}
	dropDerivedDNSNames(ecsjson.Object(live, "serviceConnectConfiguration"), ecsjson.Object(wanted, "serviceConnectConfiguration"))
	if namespaceIsOpaque(live, wanted) {
		delete(ecsjson.Object(live, "serviceConnectConfiguration"), "namespace")
		delete(ecsjson.Object(wanted, "serviceConnectConfiguration"), "namespace")
	}
	return ecsjson.Diff(live, wanted)
}

// dropDerivedDNSNames takes out of a live Service Connect configuration each dnsName that
// wanted leaves to ECS, and that is the DISCOVERY-NAME.NAMESPACE which ECS then fills in.
func dropDerivedDNSNames(live, wanted ecsjson.Doc) {
	namespace := ecsjson.Text(wanted, "namespace")
	unnamed := namespace == "" || strings.HasPrefix(namespace, "arn:")
	for _, has := range ecsjson.Objects(live, "services") {
		port, services := ecsjson.Text(has, "portName"), ecsjson.Objects(wanted, "services")
		at := slices.IndexFunc(services, func(service ecsjson.Doc) bool { return service["portName"] == port })
		if at < 0 {
			continue
		}
		asked := ecsjson.Objects(services[at], "clientAliases")
		for i, alias := range ecsjson.Objects(has, "clientAliases") {
			rest, derived := strings.CutPrefix(ecsjson.Text(alias, "dnsName"), cmp.Or(ecsjson.Text(has, "discoveryName"), port)+".")
			if derived && (unnamed || rest == namespace) && i < len(asked) && asked[i]["dnsName"] == nil {
				delete(alias, "dnsName")
			}
		}
	}
}

// namespaceIsOpaque reports whether ECS shows an ARN for a Service Connect namespace that was given by name, or not at all.
func namespaceIsOpaque(live, wanted ecsjson.Doc) bool {
	isARN := func(doc ecsjson.Doc) bool {
		return strings.HasPrefix(ecsjson.Text(doc, "serviceConnectConfiguration", "namespace"), "arn:")
	}
	return isARN(live) && ecsjson.Get(wanted, "serviceConnectConfiguration", "enabled") == true && !isARN(wanted)
}

// filledInByECS reports whether a field that only the live service has is one for which ECS derives a value.
func filledInByECS(field unit.Field) bool {
	return field.Old != "" && field.New == "" && slices.ContainsFunc(
		[]string{".dnsName", ".timeout.", ".managedEBSVolume.", ".lifecycleHooks[", "canaryConfiguration.", "linearConfiguration."},
		func(part string) bool { return strings.Contains(field.Name, part) })
}

// refuseFixed explains a change that only a new service could have.
func (s *service) refuseFixed(fields []unit.Field, wanted ecsjson.Doc, liveRole string, file ecsjson.File) error {
	if role := ecsjson.Text(wanted, "role"); role != "" && rollout.Short(role) != rollout.Short(liveRole) {
		fields = append(slices.Clone(fields), unit.Field{Name: "role", Old: liveRole, New: role})
	}
	for _, field := range fields {
		if key := topKey(field); slices.Contains(fixed, key) {
			err := diag.Input("ecs-needs-replacement", "ECS cannot change the %s of service %s in place", key, s.ecs()).
				With(describeDrift(field), "firstgo never deletes a service, and has changed nothing")
			if key == "launchType" {
				return file.Blame(err.Then("use capacityProviderStrategy, which can be changed, or deploy under a new name and delete the old service"), key)
			}
			return file.Blame(err.Then("deploy under a new name, move the traffic, then delete the old service"), key)
		}
	}
	return nil
}

// updateFor returns the input that sets these keys as wanted has them, and the input that sets them back.
func updateFor(keys []string, live, wanted ecsjson.Doc) (update, undo ecsjson.Doc) {
	update, undo = ecsjson.Pick(wanted, keys...), ecsjson.Pick(live, keys...)
	if config := ecsjson.Object(update, "deploymentConfiguration"); config != nil {
		// Send it whole, so that nothing depends on what ECS does with a part left out.
		merged := ecsjson.Clone(ecsjson.Object(live, "deploymentConfiguration"))
		if config["strategy"] != nil && config["strategy"] != merged["strategy"] {
			merged = without(merged, "canaryConfiguration", "linearConfiguration", "bakeTimeInMinutes")
		}
		maps.Copy(merged, config)
		update["deploymentConfiguration"] = merged
	}
	for _, key := range keys {
		if undo[key] == nil && unset(key) != nil {
			undo[key] = unset(key)
		}
	}
	return update, undo
}

// leftAlone points out live settings that someone may believe they removed by deleting them from the file.
func leftAlone(live, wanted ecsjson.Doc) (notes []string) {
	for _, key := range keysOf(ecsjson.Normalise(live)) {
		_, isList := unset(key).([]any)
		if wanted[key] == nil && key != "capacityProviderStrategy" && (isList || key == "serviceConnectConfiguration") {
			notes = append(notes, fmt.Sprintf("the service has %s, which the file does not name, so that is left alone; to remove it, set it to %s",
				key, strings.Join(strings.Fields(string(ecsjson.Format(unset(key)))), " ")))
		}
	}
	if namespaceIsOpaque(live, wanted) && ecsjson.Text(wanted, "serviceConnectConfiguration", "namespace") != "" {
		notes = append(notes, "a change of Service Connect namespace is noticed only if the file gives its ARN")
	}
	return notes
}

// owner says who decides a service's desired count.
type owner int

const (
	ownedByFile owner = iota
	ownedByAutoscaling
	ownerUnknown
)

func (s *service) countOwner(ctx context.Context) owner {
	cfg, err := s.AWS.Config(ctx)
	if err != nil {
		return ownerUnknown
	}
	pages := applicationautoscaling.NewDescribeScalableTargetsPaginator(applicationautoscaling.NewFromConfig(cfg), &applicationautoscaling.DescribeScalableTargetsInput{
		ServiceNamespace: scalingtypes.ServiceNamespaceEcs,
		ResourceIds:      []string{fmt.Sprintf("service/%s/%s", rollout.Short(s.settings.Cluster), s.ecs())},
	})
	for pages.HasMorePages() { // an empty page need not be the last
		switch page, err := pages.NextPage(ctx); {
		case err != nil:
			return ownerUnknown
		case len(page.ScalableTargets) > 0:
			return ownedByAutoscaling
		}
	}
	return ownedByFile
}
