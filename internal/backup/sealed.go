package backup

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/seal"
)

// sealedColumn is a column of ciphertexts. owner is an expression for what its package binds
// them to. That is part of the stored format, so it never changes.
type sealedColumn struct{ table, name, owner string }

// sealedColumns leaves out the keysets, without which nothing can be read at all.
func sealedColumns() []sealedColumn {
	return []sealedColumn{
		{"applied_secrets", "sealed_values", "workspace_id || '/applied'"},
		{"assessment_details", "sealed_details", "assessment_id"},
		{"connections", "sealed_credential", "id"},
		{"good_versions", "sealed_baseline", "'baseline of ' || workspace_id"},
		{"identity_keys", "sealed_key", "id"},
		{"job_diagnostics", "sealed_diagnostics", "'diagnostics of ' || job_id"},
		{"job_findings", "sealed_findings", "'findings of ' || job_id"},
		{"job_ledger", "sealed_entries", "job_id"},
		{"notification_configurations", "sealed_endpoint", "id"},
		{"plan_excerpts", "sealed_excerpt", "'excerpt of ' || run_id"},
		{"policies", "sealed_code", "id"},
		{"policy_sets", "sealed_bundle", "id"},
		{"queued_jobs", "sealed_payload", "id"},
		{"repositories", "sealed_secret", "id"},
		{"run_policy_results", "sealed_results", "'policy results of ' || run_id"},
		{"run_variables", "sealed_run_values", "run_id || '/run'"},
		{"run_variables", "sealed_workspace_values", "run_id || '/workspace'"},
		{"ssh_keys", "sealed_value", "id"},
		{"state_outputs", "sealed_content", "id"},
		{"variables", "sealed_values", "id"},
		{"vcs_connections", "sealed_credential", "id"},
	}
}

func (a *auditor) checkSealed(ctx context.Context, v view) error {
	for _, c := range sealedColumns() {
		if !hasColumn(v.tables, c.table, c.name) {
			continue
		}
		var owner string
		var sealed []byte
		query := fmt.Sprintf(`SELECT %s, %s FROM %s WHERE %[2]s IS NOT NULL`, c.owner, c.name, c.table)
		err := v.snapshot.Each(ctx, query, db.Row{&owner, &sealed}, func() error {
			if _, err := seal.Open[json.RawMessage](v.keys, owner, sealed); err != nil {
				a.report.Problems = append(a.report.Problems, Problem{Table: c.table, Row: owner, Fault: c.name + " is damaged: it cannot be decrypted"})
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("checking %s: %w", c.table, err)
		}
	}
	return nil
}
