package project

import (
	"context"

	"boxbuild/internal/fault"
	"boxbuild/internal/project/projectfile"
	"boxbuild/runtime"
)

// Allow appends entries to the list allow under [run], and changes no other byte of the file. The
// result has no Resolution. Approval is as for [Add]. For boxes that are running, see [runtime.Engine.Allow].
func Allow(ctx context.Context, opts Options, entries ...string) (edit Edit, err error) {
	if err := runtime.CheckAllow(entries...); err != nil {
		return Edit{}, fault.Of(ErrInvalid, "%w", err)
	}
	if edit.Path, err = opts.findToEdit(ctx); err != nil {
		return Edit{}, err
	}
	edit.Written, err = opts.change(ctx, edit.Path, func(file *projectfile.Project) (_ *projectfile.Project, err error) {
		if mode := runtime.NetworkMode(file.Run.Text("network")); mode == runtime.NetworkOpen || mode == runtime.NetworkNone {
			opts.warn(edit.Path + ` has network = "` + string(mode) + `", with which its allow list has no effect`)
		}
		for _, entry := range entries {
			if file, err = file.Allow(entry); err != nil {
				return nil, err
			}
		}
		return file, nil
	})
	return edit, err
}
