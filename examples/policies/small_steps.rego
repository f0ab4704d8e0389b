package terraform.small_steps

changed contains resource.address if {
	some resource in input.plan.resource_changes
	some action in resource.change.actions
	action in {"create", "update", "delete"}
}

deny contains message if {
	count(changed) > data.limits.most_changes
	message := sprintf("%d resources change, which is more than %d", [count(changed), data.limits.most_changes])
}
