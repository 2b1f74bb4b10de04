package project

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/firstgo-dev/firstgo/internal/unit"
)

// WorkingTree returns the tree on disk that holds the folder dir, and dir's
// path in it. The project's folder is the nearest with a firstgo.yaml, looking
// up as far as the top of a git repository; failing that it is dir.
func WorkingTree(dir string) (tree unit.Tree, here string, err error) {
	if dir, err = filepath.Abs(dir); err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return tree, "", err
	}
	root := dir
	for !exists(filepath.Join(root, ".git")) && filepath.Dir(root) != root {
		root = filepath.Dir(root)
	}
	relative, err := filepath.Rel(root, dir)
	if err != nil {
		return tree, "", err
	}
	here = filepath.ToSlash(relative)
	tree = unit.Tree{FS: os.DirFS(root), Root: root, Dir: here}
	for above := here; InRepository(tree); above = path.Dir(above) {
		if exists(tree.OnDisk(path.Join(above, ConfigName))) {
			tree.Dir = above
			break
		} else if above == "." {
			break
		}
	}
	return tree, here, nil
}

// InRepository reports whether the tree is a git checkout.
func InRepository(tree unit.Tree) bool { return exists(filepath.Join(tree.Root, ".git")) }

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

// working holds the names of folders that tools fill, where no unit is looked for.
var working = map[string]bool{
	".git": true, ".firstgo": true, ".aws-sam": true, ".terraform": true, ".terragrunt-cache": true,
	".terragrunt-stack": true, "node_modules": true, ".venv": true, "__pycache__": true, "cdk.out": true,
}

func listFolders(ctx context.Context, fsys fs.FS, top string) ([]unit.Folder, error) {
	var folders []unit.Folder
	var list func(dir string) error
	list = func(dir string) error {
		entries, err := fs.ReadDir(fsys, dir)
		if errors.Is(err, fs.ErrNotExist) || (dir != top && errors.Is(err, fs.ErrPermission)) {
			return nil
		} else if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		folder := unit.Folder{Path: dir}
		for _, entry := range entries {
			if !entry.IsDir() {
				folder.Files = append(folder.Files, entry.Name())
			}
		}
		folders = append(folders, folder)
		for _, entry := range entries {
			if entry.IsDir() && !working[entry.Name()] {
				if err := list(path.Join(dir, entry.Name())); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return folders, list(top)
}

// InWorkingFolder reports whether a file lies in a folder that tools fill.
func InWorkingFolder(name string) bool {
	return slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(part string) bool { return working[part] })
}
