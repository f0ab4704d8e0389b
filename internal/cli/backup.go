package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/headland-iac/headland/internal/backup"
	"github.com/headland-iac/headland/internal/cli/console"
	"github.com/headland-iac/headland/internal/platform/durable"
	"github.com/headland-iac/headland/internal/platform/prose"
	"github.com/headland-iac/headland/internal/platform/shell"
	"github.com/headland-iac/headland/internal/platform/size"
	"github.com/headland-iac/headland/internal/server"
)

type backupCommand struct {
	File string `arg:"" help:"The file to make, or - for standard output."`
	server.Data
	output
}

func (c *backupCommand) Run() error {
	ctx, _ := stopSignals()
	var report backup.Report
	write := func(w io.Writer) (err error) {
		report, err = c.Backup(ctx, w)
		return err
	}
	if c.File == "-" {
		if c.JSON || console.IsTerminal(os.Stdout) {
			return errors.New("with -, standard output is the backup itself: redirect it, and leave out --json")
		}
		if err := write(os.Stdout); err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "Backed up %s.\n", describeData(report))
	} else {
		if _, err := os.Lstat(c.File); err == nil {
			return fmt.Errorf("%s exists, and a backup overwrites nothing: choose another name", c.File)
		}
		if err := durable.Write(c.File, 0o600, write); err != nil {
			return err
		}
		text := fmt.Sprintf("Backed up %s to %s.\nThe master key is not in it, and it cannot be restored without: keep that elsewhere.", describeData(report), c.File)
		if err := printResult(c.output, report, text); err != nil {
			return err
		}
	}
	return listProblems(report, "the backup has all the rest")
}

type restoreCommand struct {
	File string `arg:"" help:"The backup, or - for standard input."`
	server.Data
	output
}

func (c *restoreCommand) Run() (err error) {
	file := os.Stdin
	if c.File != "-" {
		if file, err = os.Open(c.File); err != nil {
			return err
		}
		defer file.Close()
	}
	from, err := backup.NewReader(file)
	if err != nil {
		return err
	}
	// A signal just ends it: what is not committed is undone.
	report, err := c.Restore(context.Background(), from)
	if err != nil {
		return err
	}
	text := fmt.Sprintf("Restored and checked %s, as of %s.\nWhatever was applied since then is not in these states.", describeData(report), console.Time(from.TakenAt()))
	return errors.Join(printResult(c.output, report, text), listProblems(report, "all the rest was restored"))
}

type verifyCommand struct {
	server.Data
	output
}

func (c *verifyCommand) Run() error {
	ctx, _ := stopSignals()
	report, err := c.Verify(ctx)
	if err != nil {
		return err
	}
	text := "Checked " + describeData(report) + "."
	if len(report.Problems) == 0 {
		text += " All is whole."
	}
	advice := "put a blob back from a backup's blobs/; for a row, set its value again or restore the backup"
	if report.Blobs > 0 && report.Bytes == 0 {
		advice = "no blob was found, so " + backup.WrongStoreAdvice
	}
	return errors.Join(printResult(c.output, report, text), listProblems(report, advice))
}

type moveCommand struct {
	ToDatabaseURL string `required:"" placeholder:"URL" help:"The postgres:// URL of a new database."`
	ToBlobURL     string `required:"" placeholder:"URL" help:"An empty place for the blobs: s3://BUCKET/PREFIX?endpoint=URL&region=NAME, or file:///DIR."`
	server.Data
	output
}

func (c *moveCommand) Run() error {
	ctx, _ := stopSignals()
	moved, err := c.Move(ctx, c.ToDatabaseURL, c.ToBlobURL)
	if err != nil {
		return err
	}
	if err := listProblems(moved.Report, "the original is still the one in use, and `headland admin backup` and `restore` move it in spite of them"); err != nil {
		return err
	}
	return printResult(c.output, moved, fmt.Sprintf("Moved and checked %s. Start the server with the new --database-url, and\n\n"+
		"  --blob-url %s --master-key-file %s\n\nThe original is in %s. Delete that once you have a backup of the new.",
		describeData(moved.Report), shell.Quote(c.ToBlobURL), shell.Quote(moved.MasterKeyFile), moved.Former))
}

func describeData(r backup.Report) string {
	return fmt.Sprintf("%s and %s (%s)", prose.Count(int(r.Rows), "row"), prose.Count(int(r.Blobs), "blob"), size.Rough(r.Bytes))
}

// listProblems prints a report's problems, and fails if there are any.
func listProblems(r backup.Report, consequence string) error {
	if len(r.Problems) == 0 {
		return nil
	}
	for _, problem := range r.Problems {
		fmt.Fprintln(os.Stderr, console.Clean(problem.String()))
	}
	return fmt.Errorf("the data has %s; %s", prose.Count(len(r.Problems), "problem"), consequence)
}
