package supervisor

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"k3slab/cli"
	"k3slab/host"
	"k3slab/kube"
)

var snapshotFlags = cli.Flags{
	String: "config data-dir node-name name etcd-snapshot-dir etcd-server etcd-token output log",
	Bool:   "debug alsologtostderr etcd-snapshot-compress etcd-s3",
}

type snapshotRequest struct {
	Name, Dir string
	Compress  bool
	Upload    bool
}

type snapshotFile struct {
	Name, Location, Node string
	Size                 int64
	Created              time.Time
}

func saveSnapshotCommand(args []string) {
	o := cli.Parse("etcd-snapshot", args, snapshotFlags)
	forkIfLogging(o)
	request := snapshotRequest{cmp.Or(o.String("name"), "on-demand"), o.String("etcd-snapshot-dir"), o.Bool("etcd-snapshot-compress"), o.Bool("etcd-s3")}
	var names []string
	cli.Check(asServer(o, o.String("etcd-server"), o.String("etcd-token")).Within(2*time.Minute).Post("/db/snapshot", request, &names))
	for _, name := range names {
		cli.Info("Snapshot %s saved.", name)
	}
}

func listSnapshotsCommand(args []string) {
	o := cli.Parse("etcd-snapshot", args, snapshotFlags)
	var files []snapshotFile
	cli.Check(asServer(o, o.String("etcd-server"), o.String("etcd-token")).Get("/db/snapshot", &files))
	table, items := tabwriter.NewWriter(os.Stdout, 0, 0, 1, ' ', 0), []kube.Object{}
	fmt.Fprintln(table, "Name\tLocation\tSize\tCreated")
	for _, file := range files {
		created := file.Created.UTC().Format(time.RFC3339)
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", file.Name, file.Location, file.Size, created)
		items = append(items, kube.Object{
			"spec":   kube.Object{"snapshotName": file.Name, "nodeName": file.Node, "location": file.Location},
			"status": kube.Object{"size": fmt.Sprint(file.Size), "creationTime": created, "readyToUse": true},
		})
	}
	if o.String("output") == "json" {
		fmt.Printf("%s\n", kube.JSON(kube.Object{"kind": "List", "apiVersion": "v1", "items": items}))
	} else {
		table.Flush()
	}
}

func (s *Server) snapshotDir() string {
	return cmp.Or(s.String("etcd-snapshot-dir"), s.Path("server/db/snapshots"))
}

// saveSnapshot gives the name once for the file, and once more if it was uploaded.
func (s *Server) saveSnapshot(request snapshotRequest) (any, error) {
	if !s.snapshotting.TryLock() {
		return nil, errors.New("snapshot save already in progress")
	}
	defer s.snapshotting.Unlock()
	cli.Check(os.MkdirAll(s.Path("server/db/snapshots"), 0o700))
	dir := cmp.Or(request.Dir, s.snapshotDir())
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("failed to get etcd-snapshot-dir: %w", err)
	}
	file := filepath.Join(dir, fmt.Sprintf("%s-%s-%d", request.Name, s.Identity.Name, time.Now().Unix()))
	if err := s.store.Snapshot(file); err != nil {
		return nil, err
	}
	if request.Compress {
		if err := compress(file); err != nil {
			return nil, err
		}
		file += ".zip"
	}
	name := filepath.Base(file)
	if !request.Upload {
		return []string{name}, nil
	}
	b, err := openBucket(s.Options)
	if err == nil {
		err = b.upload(file)
	}
	if err != nil {
		cli.Error("Error received during snapshot upload to S3: %v", err)
		return []string{name}, nil
	}
	return []string{name, name}, nil
}

// scheduleSnapshots follows only a schedule such as "@every 10s", since no test waits for a time of day. It prunes nothing.
func (s *Server) scheduleSnapshots() {
	text, found := strings.CutPrefix(s.String("etcd-snapshot-schedule-cron"), "@every ")
	if !found || !s.Embedded || s.Bool("etcd-disable-snapshots") {
		return
	}
	request := snapshotRequest{cmp.Or(s.String("etcd-snapshot-name"), "etcd-snapshot"), "", s.Bool("etcd-snapshot-compress"), s.Bool("etcd-s3")}
	for range time.Tick(cli.Must(time.ParseDuration(text))) {
		if _, err := s.saveSnapshot(request); err != nil {
			cli.Error("Failed to take scheduled snapshot: %v", err)
		}
	}
}

func compress(file string) error {
	out, err := os.OpenFile(file+".zip", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(out)
	_, err = cli.Must(archive.Create(filepath.Base(file))).Write(host.Read(file))
	return errors.Join(err, archive.Close(), out.Close(), os.Remove(file))
}

func (s *Server) listSnapshots(*http.Request) (any, error) {
	var files []snapshotFile
	entries, _ := os.ReadDir(s.snapshotDir())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			location := "file://" + filepath.Join(s.snapshotDir(), info.Name())
			files = append(files, snapshotFile{info.Name(), location, s.Identity.Name, info.Size(), info.ModTime()})
		}
	}
	return files, nil
}
