package uplink

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"os"
	"strconv"

	"github.com/headland-iac/headland/internal/agentproto"
)

type nothing = struct{}

func exchange[Out, In any](ctx context.Context, c *Client, final func(error) bool, route string, in In, values ...string) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	err = c.do(ctx, request{
		route: route, values: values, contentType: "application/json",
		body: func() io.Reader { return bytes.NewReader(body) },
		read: func(r io.Reader) error { return json.NewDecoder(r).Decode(&out) },
	}, final)
	return out, err
}

// Join is an agent's first Announce, which a SetupError ends too.
func (c *Client) Join(ctx context.Context, agentID string, presence agentproto.Presence) (agentproto.Welcome, error) {
	return exchange[agentproto.Welcome](ctx, c, refusedOrMisconfigured, agentproto.RouteAnnounce, presence, agentID)
}

// Announce says that an agent is alive.
func (c *Client) Announce(ctx context.Context, agentID string, presence agentproto.Presence) (agentproto.Welcome, error) {
	return exchange[agentproto.Welcome](ctx, c, Refused, agentproto.RouteAnnounce, presence, agentID)
}

// Claim asks for a job, and returns nil if there is none yet.
func (c *Client) Claim(ctx context.Context, agentID string, claim agentproto.Claim) (*agentproto.Job, error) {
	offer, err := exchange[agentproto.Offer](ctx, c, Refused, agentproto.RouteClaim, claim, agentID)
	return offer.Job, err
}

// exitTries gets past a dropped connection, and yet lets an agent whose server
// is away leave at once.
const exitTries = 3

// Exit says that an agent leaves.
func (c *Client) Exit(ctx context.Context, agentID string) (err error) {
	for range exitTries {
		if err = c.try(ctx, request{route: agentproto.RouteExit, values: []string{agentID}}); err == nil || Refused(err) {
			break
		}
	}
	return err
}

// Start begins the job.
func (c *Client) Start(ctx context.Context) (agentproto.Spec, error) {
	return exchange[agentproto.Spec](ctx, c, Refused, agentproto.RouteStart, nothing{})
}

// Heartbeat renews the job's lease, and returns the server's order.
func (c *Client) Heartbeat(ctx context.Context, known agentproto.Order) (agentproto.Order, error) {
	pulse, err := exchange[agentproto.Pulse](ctx, c, Refused, agentproto.RouteHeartbeat, agentproto.Pulse{Order: known})
	return pulse.Order, err
}

// Providers asks for the job's providers.
func (c *Client) Providers(ctx context.Context, order agentproto.ProviderOrder) ([]agentproto.ProviderAnswer, error) {
	answers, err := exchange[[]agentproto.ProviderAnswer](ctx, c, Refused, agentproto.RouteProviders, order)
	if err == nil && len(answers) != len(order.Wants) {
		return nil, fmt.Errorf("the server was asked for %d providers, and answered for %d", len(order.Wants), len(answers))
	}
	return answers, err
}

// Download writes what a route serves to the file at path.
func (c *Client) Download(ctx context.Context, route, path string, values ...string) error {
	return c.do(ctx, request{route: route, values: values, streams: true, read: func(content io.Reader) error {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return &Refusal{Message: err.Error()}
		}
		defer file.Close()
		_, err = io.Copy(local{file}, content)
		return err
	}}, Refused)
}

// local marks a full disk, say, as nothing that another try would mend.
type local struct{ file *os.File }

func (l local) Write(p []byte) (int, error) {
	n, err := l.file.Write(p)
	if err != nil {
		return n, &Refusal{Message: err.Error()}
	}
	return n, nil
}

// AppendLog delivers output that starts at offset.
func (c *Client) AppendLog(ctx context.Context, offset int64, data []byte) error {
	return c.do(ctx, request{
		route: agentproto.RouteLog, values: []string{strconv.FormatInt(offset, 10)}, contentType: "application/octet-stream",
		body: func() io.Reader { return bytes.NewReader(data) },
	}, Refused)
}

// AppendLedger delivers steps of an apply, the first of which is at position.
func (c *Client) AppendLedger(ctx context.Context, position int, entries []agentproto.LedgerEntry) error {
	_, err := exchange[nothing](ctx, c, Refused, agentproto.RouteLedger, entries, strconv.Itoa(position))
	return err
}

// Part is a file that is one part of a state's delivery.
type Part struct {
	Name string
	File *os.File
}

// SaveState delivers the number'th state.
func (c *Client) SaveState(ctx context.Context, number int, parts []Part) error {
	var framing bytes.Buffer
	form := multipart.NewWriter(&framing)
	frames := make([][]byte, len(parts))
	for i, part := range parts {
		if _, err := form.CreateFormField(part.Name); err != nil {
			return err
		}
		frames[i] = bytes.Clone(framing.Next(framing.Len()))
	}
	if err := form.Close(); err != nil {
		return err
	}
	return c.do(ctx, request{
		route: agentproto.RouteSave, values: []string{strconv.Itoa(number)}, contentType: form.FormDataContentType(), streams: true,
		body: func() io.Reader {
			var readers []io.Reader
			for i, part := range parts {
				readers = append(readers, bytes.NewReader(frames[i]), fromStart(part.File))
			}
			return io.MultiReader(append(readers, bytes.NewReader(framing.Bytes()))...)
		},
	}, Refused)
}

// PutArtifact delivers a product of a plan.
func (c *Client) PutArtifact(ctx context.Context, name agentproto.Artifact, file *os.File) error {
	return c.do(ctx, request{
		route: agentproto.RouteArtifact, values: []string{string(name)}, contentType: "application/octet-stream", streams: true,
		body: func() io.Reader { return fromStart(file) },
	}, Refused)
}

// fromStart gives each try its own offset, since the last may still be reading.
func fromStart(file *os.File) io.Reader { return io.NewSectionReader(file, 0, 1<<62) }

// Finish reports how the job ended.
func (c *Client) Finish(ctx context.Context, outcome agentproto.Outcome) (agentproto.Receipt, error) {
	return exchange[agentproto.Receipt](ctx, c, Refused, agentproto.RouteFinish, outcome)
}
