package org

import (
	"cmp"
	"context"
	"slices"

	"github.com/headland-iac/headland/internal/platform/db"
	"github.com/headland-iac/headland/internal/platform/errs"
	"github.com/headland-iac/headland/internal/platform/id"
	"github.com/headland-iac/headland/internal/platform/lazyre"
)

const maxTags = 100

// Tag labels a project or a workspace. HCP Terraform's plain tags are those with
// no value, and its tag bindings are all of them.
type Tag struct {
	// ID is the same for a key throughout an organization. In a request it can
	// stand for the key.
	ID    string `db:"id"`
	Key   string `db:"key"`
	Value string `db:"value"`
}

func (t Tag) String() string {
	if t.Value == "" {
		return t.Key
	}
	return t.Key + "=" + t.Value
}

// SetChange is how a request changes a set.
type SetChange string

// The changes to a set.
const (
	Add     SetChange = "add"
	Remove  SetChange = "remove"
	Replace SetChange = "replace"
)

// Tagged is a kind of thing that has tags.
type Tagged string

// The kinds. Each has a table KIND_tags, with a column KIND_id.
const (
	ProjectTags   Tagged = "project"
	WorkspaceTags Tagged = "workspace"
)

func (k Tagged) table() string { return string(k) + "_tags" }

func (k Tagged) owner() string { return string(k) + "_id" }

// Load returns the tags of several things, by their identifiers.
func (k Tagged) Load(ctx context.Context, r db.Reader, ownerIDs ...string) (map[string][]Tag, error) {
	type row struct {
		Tag
		Owner string `db:"owner"`
	}
	rows, err := db.All[row](ctx, r, `SELECT id, key, value, `+k.owner()+` AS owner FROM `+k.table(), db.In(new(db.Filter), k.owner(), ownerIDs), "key")
	// PostgreSQL's order depends on its locale, and lists of tags are compared with those sorted elsewhere.
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.Key, b.Key) })
	tags := map[string][]Tag{}
	for _, row := range rows {
		tags[row.Owner] = append(tags[row.Owner], row.Tag)
	}
	return tags, err
}

// Edit changes the tags of one thing, and returns them all.
func (k Tagged) Edit(ctx context.Context, tx *db.Tx, organizationID, ownerID string, change SetChange, tags []Tag) ([]Tag, error) {
	tooMany := errs.Field("tags", "are limited to %d on one %s", maxTags, k)
	if len(tags) > maxTags {
		return nil, tooMany
	}
	deleteAll := `DELETE FROM ` + k.table() + ` WHERE ` + k.owner() + ` = $1`
	if change == Replace {
		if err := tx.Exec(ctx, deleteAll, ownerID); err != nil {
			return nil, err
		}
	}
	for _, tag := range tags {
		var err error
		if change == Remove {
			err = tx.Exec(ctx, deleteAll+` AND (id = $2 OR key = $3)`, ownerID, tag.ID, tag.Key)
		} else {
			err = k.add(ctx, tx, organizationID, ownerID, tag)
		}
		if err != nil {
			return nil, err
		}
	}
	stored, err := k.Load(ctx, tx, ownerID)
	if len(stored[ownerID]) > maxTags {
		return nil, tooMany
	}
	return stored[ownerID], err
}

var tagKeyPattern = lazyre.New(`^[\pL\pN][\pL\pN .=+@:_/-]*$`)

func (k Tagged) add(ctx context.Context, tx *db.Tx, organizationID, ownerID string, tag Tag) error {
	if tag.Key == "" && tag.ID != "" {
		key, err := db.Find[string](ctx, tx, `SELECT key FROM `+k.table()+` WHERE id = $1 LIMIT 1`, tag.ID)
		if err != nil {
			return err
		}
		if key == nil || id.Derive("tag", organizationID, *key) != tag.ID {
			return errs.Field("tags", "name %.60q, which is no tag of this organization", tag.ID)
		}
		tag.Key = *key
	}
	if len(tag.Key) > 255 || !tagKeyPattern.MatchString(tag.Key) {
		return errs.Field("tags", "must start with a letter or digit and hold up to 255 of them, spaces and .=+@:_/-, unlike %.60q", tag.Key)
	}
	if err := errs.CheckText("tags", tag.Value, 256); err != nil {
		return err
	}
	return tx.Exec(ctx, `INSERT INTO `+k.table()+` (`+k.owner()+`, id, key, value) VALUES ($1, $2, $3, $4)
		ON CONFLICT (`+k.owner()+`, key) DO UPDATE SET value = $4`, ownerID, id.Derive("tag", organizationID, tag.Key), tag.Key, tag.Value)
}
