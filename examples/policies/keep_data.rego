package terraform.keep_data

deny contains message if {
	some resource in input.plan.resource_changes
	resource.type in data.limits.stateful_types
	"delete" in resource.change.actions
	message := sprintf("%s holds data, and would be destroyed", [resource.address])
}
