package server

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/headland-iac/headland/internal/control/issuer"
	"github.com/headland-iac/headland/internal/platform/blob"
	"github.com/headland-iac/headland/internal/platform/mailer"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/policyset"
)

// Storage says where a server's data is. Its tags are those of the command line.
type Storage struct {
	DataDir       string `type:"path" default:"headland-data" placeholder:"DIR" help:"Where the database, blobs, keys and the built-in agent's work are kept (${default})."`
	DatabaseURL   string `placeholder:"URL" help:"A postgres:// URL. Without it, SQLite in the data directory is used."`
	MasterKeyFile string `type:"path" placeholder:"FILE" help:"The key under which all data is encrypted (DIR/master.key, generated at the first start)."`
}

func (s Storage) masterKey() string {
	if s.MasterKeyFile != "" {
		return s.MasterKeyFile
	}
	return filepath.Join(s.DataDir, "master.key")
}

func (s Storage) sqlitePath() string { return filepath.Join(s.DataDir, "headland.db") }

// Data is Storage with the place of the blobs.
type Data struct {
	Storage
	BlobURL string `placeholder:"URL" help:"Where states, logs and archives are kept (DIR/blobs): file:///DIR, or s3://BUCKET/PREFIX?endpoint=URL&region=NAME. Needs --master-key-file."`
}

// Config is a server's settings.
type Config struct {
	Data
	Listen     string `default:"127.0.0.1:8443" placeholder:"ADDR" help:"The address to listen on (${default})."`
	URL        string `placeholder:"URL" help:"The address at which users reach the server. Required if --listen is a wildcard."`
	AdminToken string `placeholder:"TOKEN" help:"The administrator's token. Without it, the first start generates one and shows it once."`
	Slots      *int   `placeholder:"N" help:"Jobs at once on the built-in agent; 0 turns it off (4 if --listen is loopback, else 0)."`

	AcceptMissingBlobs bool `help:"Start although the blob store has none of the blobs that the database names."`

	TLSCert       string         `group:"Network" name:"tls-cert" type:"path" placeholder:"FILE" help:"A certificate chain to serve, in place of one from the server's own CA."`
	TLSKey        string         `group:"Network" name:"tls-key" type:"path" placeholder:"FILE" help:"The key of --tls-cert."`
	TLSSAN        []string       `group:"Network" name:"tls-san" placeholder:"NAME" help:"More names or addresses for the generated certificate."`
	PlainHTTP     bool           `group:"Network" help:"Serve HTTP, behind a proxy that ends TLS."`
	TrustedProxy  []netip.Prefix `group:"Network" placeholder:"CIDR" help:"Load balancers and proxies whose X-Forwarded-For names the client, for limits and the audit trail."`
	Offline       bool           `group:"Network" help:"The server never downloads engines, providers or modules. It still sends notifications. What runs fetch is up to the provider_installation of their agent."`
	OutboundAllow []netip.Prefix `group:"Network" placeholder:"CIDR" help:"Loopback, link-local or cloud metadata ranges that the server may call at a URL that a user gave, such as a notification's."`

	SMTPURL  string `group:"Mail" name:"smtp-url" placeholder:"URL" help:"The relay for mail: smtp://USER:PASSWORD@HOST:587 with STARTTLS, smtps://... with TLS from the start, or smtp://HOST?starttls=off."`
	SMTPFrom string `group:"Mail" name:"smtp-from" placeholder:"ADDRESS" help:"The sender of mail, such as 'Headland <headland@example.com>'."`

	SignIn
	Mirror
	StartupPool
	Retention

	PlanTimeout     time.Duration `group:"Runs" default:"2h" help:"How long a plan may take, unless its workspace says otherwise."`
	ApplyTimeout    time.Duration `group:"Runs" default:"24h" help:"How long an apply may take, unless its workspace says otherwise."`
	CancelGrace     time.Duration `group:"Runs" default:"1m" help:"How long an interrupted engine has to save its state before it is killed."`
	VCSPollInterval time.Duration `group:"Runs" name:"vcs-poll-interval" default:"1m" help:"How often each repository is looked at, whether or not its webhook says to."`
	DriftInterval   time.Duration `group:"Runs" default:"24h" help:"How often a workspace with drift detection is checked, unless it says otherwise."`
	Lease           time.Duration `group:"Runs" default:"45s" help:"How long a job may be silent before it counts as lost."`

	IdentityKeyRotation time.Duration `group:"Runs" default:"2160h" help:"How long a key signs the identity tokens of runs before it is replaced; 0 for never."`

	MaxStateSize    size.Bytes `group:"Limits" default:"512MB" help:"One state."`
	MaxArchiveSize  size.Bytes `group:"Limits" default:"512MB" help:"A configuration archive, packed."`
	MaxUnpackedSize size.Bytes `group:"Limits" default:"4GB" help:"A configuration archive, unpacked."`
	MaxArchiveFiles int        `group:"Limits" default:"200000" help:"Files in a configuration archive."`
	MaxVariableSize size.Bytes `group:"Limits" default:"256KB" help:"A variable's value."`
	MaxLogSize      size.Bytes `group:"Limits" default:"256MB" help:"The log of one plan or apply; the rest is cut."`
	RateLimit       int        `group:"Limits" default:"1000" help:"Requests a second for each token; 0 turns the limit off."`
	MaxRequestSize  size.Bytes `group:"Limits" default:"4MB" help:"Any other request's body."`
	policyset.Limits
}

const defaultSlots = 4

func (c *Config) check() error {
	host, _, err := net.SplitHostPort(c.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("--listen must be HOST:PORT, such as 127.0.0.1:8443, not %q", c.Listen)
	case c.URL == "" && (host == "" || net.ParseIP(host).IsUnspecified()):
		return fmt.Errorf("--listen %s is a wildcard, so --url must say how users reach the server, such as https://headland.example.com", c.Listen)
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case c.PlainHTTP && c.TLSCert != "":
		return errors.New("--plain-http and --tls-cert contradict each other")
	case c.BlobURL != "" && c.MasterKeyFile == "":
		return errors.New("--blob-url needs --master-key-file, since every server that shares the blobs needs the same key")
	case c.AgentToken != "" && c.AgentToken == c.AdminToken:
		return errors.New("--agent-token must differ from --admin-token")
	case c.Slots != nil && *c.Slots < 0:
		return errors.New("--slots cannot be negative")
	case c.Lease < time.Second:
		return errors.New("--lease must be at least 1s")
	case c.IdentityKeyRotation != 0 && c.IdentityKeyRotation < 2*issuer.Notice:
		return errors.New("--identity-key-rotation must be at least 48h, since a key is published a day before it signs, or 0 for never")
	case c.VCSPollInterval < 100*time.Millisecond:
		return errors.New("--vcs-poll-interval must be at least 100ms")
	case c.DriftInterval < time.Second:
		return errors.New("--drift-interval must be at least 1s")
	case c.PlanTimeout <= 0 || c.ApplyTimeout <= 0 || c.CancelGrace <= 0 || c.MaxArchiveFiles <= 0:
		return errors.New("--plan-timeout, --apply-timeout, --cancel-grace and --max-archive-files must be above zero")
	}
	c.URL = strings.TrimRight(c.URL, "/")
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Hostname() == "" || c.URL != "https://"+u.Host && c.URL != "http://"+u.Host) {
		return fmt.Errorf("--url must be a scheme and a host with no path, such as https://headland.example.com, not %q", c.URL)
	}
	if _, err := c.relay(); err != nil {
		return err
	}
	_, err = c.blobs()
	return errors.Join(err, c.SignIn.check(), c.Check(), c.StartupPool.check(), c.Retention.check(), c.CheckUpstreams())
}

func (c *Config) relay() (*mailer.Relay, error) { return mailer.ParseRelay(c.SMTPURL, c.SMTPFrom) }

func (d Data) blobs() (blob.Location, error) {
	if d.BlobURL == "" {
		return blob.Location{Dir: filepath.Join(d.DataDir, "blobs")}, nil
	}
	location, err := blob.ParseLocation(d.BlobURL)
	if err != nil {
		return location, fmt.Errorf("--blob-url: %w", err)
	}
	return location, nil
}

// site is where a listening server can be reached.
type site struct {
	url *url.URL
	// hosts are all the names that it goes by, with their ports.
	hosts    []string
	loopback bool
}

func (c *Config) site(bound *net.TCPAddr) site {
	host, _, _ := net.SplitHostPort(c.Listen)
	port := fmt.Sprint(bound.Port)
	s := site{url: &url.URL{Scheme: "https", Host: net.JoinHostPort(host, port)}, loopback: bound.IP.IsLoopback()}
	if c.PlainHTTP {
		s.url.Scheme = "http"
	}
	if c.URL != "" {
		s.url, _ = url.Parse(c.URL) // check has seen to it
	}
	s.hosts = []string{s.url.Host}
	for _, name := range slices.Concat(c.TLSSAN, []string{"localhost", "127.0.0.1"}) {
		if !strings.Contains(name, "*") {
			s.hosts = append(s.hosts, net.JoinHostPort(name, port))
		}
	}
	return s
}

func (c *Config) slots(s site) int {
	switch {
	case c.Slots != nil:
		return *c.Slots
	case s.loopback:
		return defaultSlots
	default:
		return 0
	}
}
