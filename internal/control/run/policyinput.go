package run

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/headland-iac/headland/internal/agentproto"
	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/control/workspace"
	"github.com/headland-iac/headland/internal/platform/db"
)

// runInput is input.run, with the names and the nulls that HCP Terraform gives it.
type runInput struct {
	ID           string                   `json:"id"`
	CreatedAt    db.Time                  `json:"created_at"`
	CreatedBy    *string                  `json:"created_by"`
	Message      string                   `json:"message"`
	Commit       *string                  `json:"commit_sha"`
	Destroy      bool                     `json:"is_destroy"`
	Refresh      bool                     `json:"refresh"`
	RefreshOnly  bool                     `json:"refresh_only"`
	Speculative  bool                     `json:"speculative"`
	Replace      []string                 `json:"replace_addrs,omitempty"`
	Targets      []string                 `json:"target_addrs,omitempty"`
	Variables    map[string]variableInput `json:"variables"`
	Organization namedInput               `json:"organization"`
	Project      namedInput               `json:"project"`
	Workspace    workspaceInput           `json:"workspace"`
}

type namedInput struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
}

type variableInput struct {
	Category  string `json:"category"`
	Sensitive bool   `json:"sensitive"`
}

type workspaceInput struct {
	namedInput
	CreatedAt        db.Time          `json:"created_at"`
	Description      *string          `json:"description"`
	Mode             workspace.Mode   `json:"execution_mode"`
	AutoApply        bool             `json:"auto_apply"`
	Tags             []string         `json:"tags"`
	TagBindings      []tagInput       `json:"tag_bindings"`
	WorkingDirectory *string          `json:"working_directory"`
	Repository       *repositoryInput `json:"vcs_repo"`
}

type tagInput struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type repositoryInput struct {
	Identifier        string `json:"identifier"`
	DisplayIdentifier string `json:"display_identifier"`
	Branch            string `json:"branch"`
	Submodules        bool   `json:"ingress_submodules"`
}

// PolicyInput streams the document that policies get for a run, with its workspace as that is now.
// It holds the plan in clear.
func (s *Service) PolicyInput(ctx context.Context, caller *access.Caller, runID string) (io.ReadCloser, error) {
	r, err := s.authorizeClearPlan(ctx, caller, runID)
	if err != nil {
		return nil, err
	}
	w, err := workspace.LoadWhole(ctx, s.DB, r.WorkspaceID)
	if err != nil {
		return nil, err
	}
	return s.policyInput(ctx, w, r)
}

func (s *Service) policyInput(ctx context.Context, w *workspace.Workspace, r *Run) (io.ReadCloser, error) {
	inputs, err := s.inputs(ctx, s.DB, r.ID)
	if err != nil {
		return nil, err
	}
	facts, err := json.Marshal(describeForPolicies(w, r, inputs))
	if err != nil {
		return nil, err
	}
	plan, err := s.openArtifact(ctx, r, agentproto.ArtifactPlanJSON)
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.MultiReader(strings.NewReader(`{"run":`), bytes.NewReader(facts), strings.NewReader(`,"plan":`), plan, strings.NewReader("}")), plan}, nil
}

func describeForPolicies(w *workspace.Workspace, r *Run, inputs variable.Inputs) runInput {
	options := r.Options.V
	in := runInput{
		ID: r.ID, CreatedAt: r.CreatedAt, CreatedBy: orNull(r.Author), Message: r.Message, Commit: orNull(r.Ingress.V.Commit),
		Destroy: options.Destroy, Refresh: !options.SkipRefresh, RefreshOnly: options.RefreshOnly, Speculative: r.PlanOnly,
		Replace: options.Replace, Targets: options.Targets, Variables: map[string]variableInput{},
		Organization: namedInput{Name: w.Organization}, Project: namedInput{w.ProjectID, w.Project},
		Workspace: workspaceInput{
			namedInput: namedInput{w.ID, w.Name}, CreatedAt: w.CreatedAt, Description: orNull(w.Description), Mode: w.Mode,
			AutoApply: w.AutoApply, Tags: []string{}, TagBindings: []tagInput{}, WorkingDirectory: orNull(r.WorkingDirectory),
		},
	}
	for _, tag := range slices.Concat(w.Tags, w.InheritedTags) {
		in.Workspace.Tags = append(in.Workspace.Tags, tag.Key)
		in.Workspace.TagBindings = append(in.Workspace.TagBindings, tagInput{tag.Key, tag.Value})
	}
	if w.RepositoryID != "" {
		identifier := cmp.Or(w.Spelling, w.Repository)
		in.Workspace.Repository = &repositoryInput{identifier, identifier, w.Branch, w.Submodules}
	}
	for _, v := range inputs.Workspace {
		category := "environment"
		if v.Category == variable.Terraform {
			category = "input"
		}
		in.Variables[v.Key] = variableInput{category, v.Sensitive}
	}
	for _, v := range inputs.Overrides {
		in.Variables[v.Key] = variableInput{"input", in.Variables[v.Key].Sensitive}
	}
	return in
}

func orNull(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
