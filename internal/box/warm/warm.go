// Package warm starts a new clone or sandbox with a copy of what the runs on its workspace have
// prepared: private folders, venvs, caches and the services' data. History and logins stay behind.
package warm

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"boxbuild/internal/box/container"
	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/mounts"
	"boxbuild/internal/box/plan"
	"boxbuild/internal/box/venv"
)

// A Box is a box whose state is new.
type Box struct {
	container.TaskBox
	Image container.Image
	// Workspace is the host's folder, and Root is where the box has it, or its clone.
	Workspace, Root string
	// Private has the paths in the box of the folders that volumes replace.
	Private  []string
	Services map[string]plan.Service
	// Disk is how much it may store. Zero is no limit.
	Disk int64
	// Early lets it start before uv's cache is there. It must share the task's kernel, to see its lock.
	Early bool
}

// Volumes name those of a box.
type Volumes struct {
	// Owner has the services' data.
	Owner string
	// State is a volume's name, and Prefix starts those of the private folders.
	State, Prefix string
	// Labels go on all but the services'. Nil means those of the owner's state.
	Labels map[string]string
	// Before, if set, is called before the first is made.
	Before func() error
}

// VolumesOf returns the volumes of an owner's runs.
func VolumesOf(owner string, user plan.User) Volumes {
	state := plan.StateVolume(owner, user.UID)
	return Volumes{Owner: owner, State: state, Prefix: state}
}

// Folders are those of a workspace that a copy takes, by their relative paths.
type Folders struct {
	// Private are replaced by volumes in a run, and Venvs are in the host's folder.
	Private []string
	Venvs   []venv.OfBox
	// Hidden are left out.
	Hidden []string
	// Clone says that they go into a clone which is being made, and not into the box's private volumes.
	Clone bool
}

// A Copy is what a box is to get.
type Copy struct {
	engine   *container.Engine
	box      Box
	from, to Volumes
	// existing has the volumes of both sides that the engine had before.
	existing map[string]bool
	// own is copied as the box's user, and services as theirs, where that is another.
	own, services job
	// partial says that the box will lack something that a setup step may have made.
	partial bool
	// ended gets the outcome of a task that goes on beside the box, and stop ends that.
	// It pauses until signals has one for it.
	ended      chan error
	signals    chan os.Signal
	stop       func()
	lateOutput []byte
}

// Find returns what there is to copy for a box, or nil. With nil folders, the box has its own already.
func Find(ctx context.Context, e *container.Engine, box Box, to Volumes, folders *Folders) (*Copy, error) {
	owner, err := e.OwnerOf(box.Workspace)
	if err != nil {
		return nil, err
	}
	c := &Copy{engine: e, box: box, from: VolumesOf(owner, box.User), to: to, existing: map[string]bool{}, partial: folders == nil}
	names, err := e.VolumeNames(ctx, "the workspace's volumes", plan.OwnerPrefix(owner), plan.OwnerPrefix(to.Owner))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		c.existing[name] = true
	}
	if c.existing[to.State] {
		return nil, nil // It is left of a clone whose own volume was removed.
	}
	if folders != nil {
		c.addFolders(*folders)
	}
	c.addServices(ctx)
	c.addCaches()
	if len(c.own.items)+len(c.services.items) == 0 || !box.Image.HasHelper || len(c.own.targets) > box.Image.Slots {
		return nil, nil
	}
	return c, nil
}

func (c *Copy) addFolders(folders Folders) {
	add := func(name, oldRoot string, source func() string, inSource string) {
		target := path.Join(c.box.Root, name)
		if mounts.Under(folders.Hidden, name) || !folders.Clone && !slices.Contains(c.box.Private, target) {
			return
		}
		next := item{Name: name, Source: source(), Path: inSource, OldRoot: oldRoot, NewRoot: c.box.Root}
		if folders.Clone {
			next.Target, next.At, next.InClone = contract.Workspace, name, true
		} else {
			next.Target = c.own.target(c.to.Prefix+plan.PrivateSuffix(target), c.to.Labels)
		}
		if inSource != "" {
			next.Skip = literalsBelow(name, folders.Hidden)
		}
		c.own.items = append(c.own.items, next)
	}
	for _, name := range folders.Private {
		if volume := c.from.Prefix + plan.PrivateSuffix(path.Join(contract.Workspace, name)); c.existing[volume] {
			add(name, contract.Workspace, func() string { return c.own.source(mounts.Mount{Volume: true, Source: volume}) }, "")
		}
	}
	for _, v := range folders.Venvs {
		if !c.engine.Client.Remote() {
			// The engine would follow a link that a box had put in the venv's place.
			add(v.Name, v.Root, func() string { return c.own.source(mounts.Mount{Source: c.box.Workspace}) }, v.Name)
		}
	}
}

func (c *Copy) addServices(ctx context.Context) {
	from := plan.Plan{Services: plan.Services{Owner: c.from.Owner, All: c.box.Services}}
	to := plan.Plan{Services: plan.Services{Owner: c.to.Owner, All: c.box.Services}}
	j := &c.own
	if c.box.User.UID != plan.ImageUser.UID {
		j = &c.services
	}
	for _, name := range from.Services.Names() {
		switch s, volume := c.box.Services[name], from.ServiceVolume(name); {
		case !s.KeepsData():
		case !c.existing[volume] || c.existing[to.ServiceVolume(name)]:
			c.partial = true
		case s.Preset == "" && c.engine.ServiceRuns(ctx, c.from.Owner, name):
			// Only the presets are known to recover from the files of one moment, and to write none through mmap, which stamps no time.
			c.partial = true
			c.leftOut(serviceData(name), "a running box has it open")
		default:
			j.items = append(j.items, item{
				Name: serviceData(name), Source: j.source(mounts.Mount{Volume: true, Source: volume}), Target: j.target(to.ServiceVolume(name), nil),
			})
		}
	}
}

func serviceData(name string) string { return "the data of the service " + name }

var patternSigns = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

// literalsBelow returns an item's Skip for the paths that are in dir.
func literalsBelow(dir string, paths []string) (patterns []string) {
	for _, file := range paths {
		if rest, ok := strings.CutPrefix(file, dir+"/"); ok {
			// JSON has no room for other bytes.
			patterns = append(patterns, strings.ToValidUTF8(patternSigns.Replace(rest), "*"))
		}
	}
	return patterns
}
