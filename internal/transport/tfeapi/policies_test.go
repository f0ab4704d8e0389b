package tfeapi

const denyAll = "package a\n\ndeny contains \"no\" if input.plan\n"

func withPolicies(w *world) {
	w.create("policy", "organizations/$org/policies", attrs(`"name": "one", "query": "data.a.deny", "enforcement-level": "mandatory"`))
	w.create("policyset", "organizations/$org/policy-sets", attrs(`"name": "rules"`))
	w.create("policyversion", "policy-sets/$policyset/versions", "")
}

func withPolicyCode(w *world) {
	withPolicies(w)
	w.do("PUT policies/$policy/upload", denyAll)
}
