package web

import (
	"strings"

	"github.com/headland-iac/headland/internal/control/access"
	"github.com/headland-iac/headland/internal/control/variable"
	"github.com/headland-iac/headland/internal/platform/db"
)

// variableHolder returns the workspace or the set in the path, and the page that lists its variables.
func (v *visit) variableHolder() (variable.Holder, string) {
	if v.ws != nil {
		return variable.Holder{WorkspaceID: db.Ref(v.ws.ID)}, v.wsURL("variables")
	}
	return variable.Holder{SetID: db.Ref(v.id())}, v.settingsURL("variable-sets", v.id())
}

// variableURL is where a variable of the holder is edited, or with no identifier created.
func (v *visit) variableURL(variableID ...string) string {
	if v.ws != nil {
		return join(v.wsURL("variables"), variableID)
	}
	return join(v.settingsURL("variable-sets", v.id(), "variables"), variableID)
}

func showVariables(v *visit) error {
	contenders, err := v.Variables.Effective(v.ctx, v.caller, v.ws.ID)
	if err != nil {
		return err
	}
	return v.show(variablesPage(v, contenders, v.can(access.WriteVariables)))
}

func createVariable(v *visit) (result, error) {
	holder, list := v.variableHolder()
	created, err := v.Variables.Create(v.ctx, v.caller, holder, v.variableSettings())
	if err != nil {
		return result{}, err
	}
	return result{to: list, notice: created.Key + " is saved. Runs that start from now on get it."}, nil
}

func (v *visit) variableSettings() variable.Settings {
	s := settings[variable.Settings](v)
	s.Key = ifEdited(v, "key", strings.TrimSpace(v.field("key")))
	if v.field("category") == string(variable.Environment) && (v.edited("category") || v.edited("hcl")) {
		s.HCL = new(false) // its switch is out of sight
	}
	return s
}

func showVariable(v *visit) error {
	holder, _ := v.variableHolder()
	found, err := v.Variables.Get(v.ctx, v.caller, holder, v.path("variable"))
	if err != nil {
		return err
	}
	return v.show(variablePage(v, found))
}

func updateVariable(v *visit) (result, error) {
	holder, list := v.variableHolder()
	s := v.variableSettings()
	if v.checked("drop-plan-value") {
		s.PlanValue = new("")
	}
	saved, err := v.Variables.Update(v.ctx, v.caller, holder, v.path("variable"), s)
	if err != nil {
		return result{}, err
	}
	return result{to: list, notice: saved.Key + " is saved. Runs that start from now on get it."}, nil
}

func deleteVariable(v *visit) (result, error) {
	holder, list := v.variableHolder()
	return result{to: list, notice: "The variable is deleted."}, v.Variables.Delete(v.ctx, v.caller, holder, v.path("variable"))
}
