package lab

// Forbid puts in force, for the whole organization, a mandatory policy that can be overridden.
// It fails a plan that gives a terraform_data the input.
func (o *Org) Forbid(input string) {
	o.Server.t.Helper()
	o.Server.Headland(Files{
		"policies.hcl": `policy "inputs" {
			query             = "data.inputs.deny"
			enforcement_level = "mandatory"
		}`,
		"inputs.rego": `package inputs
			deny contains sprintf("%s may not be ` + input + `", [change.address]) if {
				some change in input.plan.resource_changes
				change.change.after.input == "` + input + `"
			}`,
	}).OK("policy", "push", o.Name+"/baseline", ".", "--global", "--overridable")
}
