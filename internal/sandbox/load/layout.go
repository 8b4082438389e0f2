package load

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	shardName       = regexp.MustCompile(`^output-\d+$`)
	namespaceFolder = regexp.MustCompile(`^(default_namespace|namespace_.+)$`)
)

// A folder is one directory of shards, such as all_namespaces/kind_Order.
type folder struct {
	path    string
	shards  []string
	missing []string // shards that the metadata lists but the folder lacks

	// kind and namespace are set only if the layout shows that the folder holds a single one.
	kind, namespace string
}

// findFolders returns the folders of the export at a path, with single-kind folders first.
func findFolders(path string) ([]*folder, error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; pass the folder that you copied the export to", path)
	case err != nil:
		return nil, err
	case info.IsDir():
	case strings.HasSuffix(path, "export_metadata"):
		path = filepath.Dir(path)
	default:
		return nil, fmt.Errorf("%s is neither a folder nor a metadata file; pass the export's folder, unpacked if it is in an archive", path)
	}
	w := walk{visited: map[string]bool{}}
	if err := w.visit(path); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(w.folders, func(f *folder) bool { return len(f.shards) > 0 }) {
		return nil, fmt.Errorf("%s holds no shard, which is a file named like output-0; copy the export's whole folder, with `gcloud storage cp --recursive`, and pass the copy", path)
	}
	// Once a sample has enough of a kind, it skips that kind's folder. If a folder of all kinds had filled
	// the sample first, nothing would notice that the kind was exported twice.
	slices.SortStableFunc(w.folders, func(a, b *folder) int { return strings.Compare(b.kind, a.kind) })
	return w.folders, checkOverlap(w.folders)
}

// A walk follows links, which filepath.WalkDir would pass over in silence.
type walk struct {
	visited map[string]bool
	folders []*folder
}

func (w *walk) visit(dir string) error {
	resolved, err := filepath.Abs(dir)
	if err == nil {
		resolved, err = filepath.EvalSymlinks(resolved)
	}
	if err != nil || w.visited[resolved] {
		return err
	}
	w.visited[resolved] = true
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	f := newFolder(dir, resolved)
	var listed []string
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		switch {
		case isDir(path, entry):
			err = w.visit(path)
		case shardName.MatchString(name):
			f.shards = append(f.shards, name)
		case strings.HasSuffix(name, ".export_metadata"):
			var content []byte
			content, err = os.ReadFile(path)
			kind, shards := parseMetadata(content)
			f.kind, listed = cmp.Or(kind, f.kind), append(listed, shards...)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range listed {
		if _, found := slices.BinarySearch(f.shards, name); !found && shardName.MatchString(name) {
			f.missing = append(f.missing, name)
		}
	}
	slices.SortStableFunc(f.shards, func(a, b string) int { return len(a) - len(b) }) // output-10 after output-9
	if len(f.shards)+len(f.missing) > 0 {
		w.folders = append(w.folders, f)
	}
	return nil
}

func isDir(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return entry.IsDir()
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func newFolder(path, resolved string) *folder {
	f := &folder{path: path, namespace: namespaceFolder.FindString(filepath.Base(filepath.Dir(resolved)))}
	if kind, ok := strings.CutPrefix(filepath.Base(resolved), "kind_"); ok {
		f.kind = kind
	}
	return f
}

// checkOverlap finds two exports of a kind before a long load, as far as the layout shows them.
func checkOverlap(folders []*folder) error {
	byKind := map[string][]*folder{}
	for _, f := range folders {
		if f.kind == "" {
			continue
		}
		for _, other := range byKind[f.kind] {
			if f.namespace == other.namespace || f.namespace == "" || other.namespace == "" {
				return errTwoExports(f.kind, other, f)
			}
		}
		byKind[f.kind] = append(byKind[f.kind], f)
	}
	return nil
}

func errTwoExports(kind string, a, b *folder) error {
	return fmt.Errorf("%s and %s are two exports of kind %q, and loading both would mix data from different times; pass the folder of just one", a.path, b.path, kind)
}
