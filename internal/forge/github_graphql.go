package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const pullQuery = `query($owner: String!, $name: String!, $number: Int!) {
	repository(owner: $owner, name: $name) { pullRequest(number: $number) { %s } }
}`

// queryPull asks GraphQL for some fields of a request, and decodes them into out.
func (g *gitHub) queryPull(ctx context.Context, repository string, number int, fields string, out any) error {
	type variables struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
	}
	var result struct {
		Data   struct{ Repository struct{ PullRequest any } }
		Errors []struct{ Type, Message string }
	}
	result.Data.Repository.PullRequest = out
	owner, name, _ := strings.Cut(repository, "/")
	graphQL := endpoint{api: g.api, url: strings.TrimSuffix(g.root, "/v3") + "/graphql"}
	err := graphQL.send(ctx, http.MethodPost, struct {
		Query     string    `json:"query"`
		Variables variables `json:"variables"`
	}{fmt.Sprintf(pullQuery, fields), variables{owner, name, number}}, &result)

	switch {
	case err != nil || len(result.Errors) == 0:
		return err
	case strings.HasPrefix(result.Errors[0].Type, "RATE_LIMIT"):
		return &Throttled{Wait: time.Minute}
	default:
		return fmt.Errorf("asking GitHub about request %d: %s", number, shorten(result.Errors[0].Message, 300))
	}
}
