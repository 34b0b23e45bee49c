package conda

import (
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"boxbuild/internal/fetch"
	"boxbuild/internal/fetch/sources"
	"boxbuild/internal/fetch/web"
	"boxbuild/internal/kind"
	"boxbuild/internal/kind/python"
	"boxbuild/internal/text"
	"boxbuild/pins"
)

// solver is solve.py and its modules.
//
//go:embed *.py
var solver embed.FS

// subdirs are the channel's folders.
var subdirs = map[pins.Platform]string{pins.AMD64: "linux-64", pins.ARM64: "linux-aarch64"}

var rattlerWheels = map[pins.Platform]pins.Wheel{
	pins.AMD64: {
		File: "py_rattler-0.30.0-cp310-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64.whl",
		Size: 26713077, SHA256: "01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d",
	},
	pins.ARM64: {
		File: "py_rattler-0.30.0-cp310-abi3-manylinux_2_28_aarch64.whl",
		Size: 28577695, SHA256: "30b3a85d4b722cf4337834ccc6d614484de10ae95cb84e00582531f09147ed0a",
	},
}

func rattler(p pins.Platform) []fetch.Input {
	wheel := rattlerWheels[p]
	return []fetch.Input{python.Kind.Input(pins.Artifact{
		Kind: pins.KindPython, Role: pins.BuildTool, Name: "py-rattler", Version: "0.30.0", Title: "the conda resolver py-rattler 0.30.0",
		File: wheel.File, Size: wheel.Size, SHA256: wheel.SHA256,
	})}
}

// A solveRequest is the input of solve.py for one box.
type solveRequest struct {
	Subdir string `json:"subdir"`
	Glibc  string `json:"glibc"`
	// Specs has the newest last, since a conflict is blamed on the first that does not fit.
	Specs []string `json:"specs"`
	// Locked has the files that the box has, by package. Unless Move is set, they stay if they can.
	Locked map[string]lockedFile `json:"locked"`
	// Versions has those of the other locked packages, whose files are in doubt, as after a merge.
	Versions map[string][]string `json:"versions"`
	Move     bool                `json:"move"`
	Cutoff   int64               `json:"cutoff"`
	Fixes    []pins.Fix          `json:"fixes"`
}

type lockedFile struct {
	File   string `json:"file"`
	SHA256 string `json:"sha256"`
}

// A solveResult has the packages, or else the spec that is to blame and the solver's reason.
type solveResult struct {
	Channel      string
	Packages     []pins.CondaPackage
	Spec, Reason string
	// WithLinkScript names the new packages that conda would run a script for.
	WithLinkScript []string
	ageResult
	fixResult
}

func resolve(ctx context.Context, j *kind.Job) error {
	if err := checkFixes(j); err != nil {
		return err
	}
	d := j.Next.Declaration
	solveRequests := make([]solveRequest, len(j.Next.Boxes))
	for i := range j.Next.Boxes {
		solveRequests[i] = solveRequestFor(j, j.Next.Boxes[i])
		j.Next.Boxes[i].Conda = pins.Conda{}
	}
	if len(d.Conda) == 0 {
		return nil
	}
	j.Logf("asking conda-forge for %s", strings.Join(d.Conda, ", "))
	results, err := ask[solveResult](ctx, j, solveRequests)
	if err != nil {
		return err
	}
	for i, a := range results {
		box := &j.Next.Boxes[i]
		old, _ := j.Old.Origin(*box)
		name, err := a.failure(j, solveRequests[i], box.Platform)
		// A platform that could not be built before must not stop the others while its package ages.
		_, hadGap := j.OldGap(*box, pins.KindConda, name)
		switch {
		case err == nil:
		case a.Fix != "" || len(a.Refused) > 0 && !hadGap:
			return &kind.PinError{Kind: pins.KindConda, Pin: name, Err: err}
		case len(j.Fixes) > 0 && len(old.Conda.Packages) > 0:
			// A fix never costs a platform.
			return &kind.PinError{Kind: pins.KindConda, Pin: name, Err: fmt.Errorf("cannot lock conda:%s for %s: %w", name, box.Platform, err)}
		default:
			j.AddGap(box, pins.KindConda, name, err)
			continue
		}
		for k, p := range a.Packages {
			// A channel that changes a file's bytes must not change the pin with them.
			was, _ := old.Conda.Package(p.Name)
			if !j.Move && solveRequests[i].Locked[p.Name].File == p.File {
				a.Packages[k].Size, a.Packages[k].SHA256 = was.Size, was.SHA256
			}
		}
		box.Conda = pins.Conda{Channel: a.Channel, Chosen: chosen(d), Packages: a.Packages}
		a.report(j, box.Conda)
	}
	return rewriteSpecs(j, solveRequests, results)
}

// failure says why a box cannot have the result, and which package is to blame.
func (a solveResult) failure(j *kind.Job, q solveRequest, platform pins.Platform) (string, error) {
	name, _ := nameOf(a.Spec)
	switch {
	case a.Fix != "":
		return cmp.Or(name, a.Fix), a.fixError(j, platform)
	case len(a.Refused) > 0:
		return name, a.tooNewError(j, platform)
	case a.Spec != "":
		return name, errors.New(a.Reason)
	}
	return refuseLinkScripts(a, q.Specs)
}

// refuseLinkScripts returns the newest of the specs' packages that is or needs one with a link script.
func refuseLinkScripts(a solveResult, specs []string) (string, error) {
	for _, spec := range slices.Backward(specs) {
		name, _ := nameOf(spec)
		needed := pins.Conda{Packages: a.Packages}.Closure(name)
		scripted := slices.DeleteFunc(slices.Clone(a.WithLinkScript), func(p string) bool { return !needed[p] })
		if len(scripted) > 0 {
			return name, fmt.Errorf("it needs the link script of %s, whose result no pin would cover. Take it from apt: 'boxbuild add apt:%s', if it has the same name there",
				strings.Join(text.Few(scripted, 4), ", "), name)
		}
	}
	return "", nil
}

func solveRequestFor(j *kind.Job, box pins.Box) solveRequest {
	d := j.Next.Declaration
	q := solveRequest{
		Subdir: subdirs[box.Platform], Glibc: d.Boxes[box.Name].Glibc, Locked: map[string]lockedFile{}, Versions: map[string][]string{},
		Move: j.Move, Cutoff: seconds(j.Cutoff), Fixes: j.Fixes,
	}
	var added []string
	for _, r := range requests(d) {
		specs := []string{r.Asked}
		if r.Pin == "python" {
			specs = append(specs, "pip")
		}
		if slices.Contains(j.Old.Declaration.Conda, r.Asked) {
			q.Specs = append(q.Specs, specs...)
		} else {
			added = append(added, specs...)
		}
	}
	q.Specs = append(q.Specs, added...)
	for _, p := range box.Conda.Packages {
		if j.Trusts(p.Name) {
			q.Locked[p.Name] = lockedFile{p.File, p.SHA256}
		} else {
			q.Versions[p.Name] = j.Sides(p.Name, p.Version)
		}
	}
	return q
}

// ask has solve.py answer each question.
func ask[Result, Question any](ctx context.Context, j *kind.Job, questions []Question) (results []Result, err error) {
	mirror, err := j.Fetcher.Sources().Conda()
	if err != nil {
		return nil, err
	}
	asked, err := json.Marshal(questions)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{"questions.json": asked}
	modules, _ := solver.ReadDir(".") // Embedded files are always there.
	for _, module := range modules {
		files[module.Name()], _ = solver.ReadFile(module.Name())
	}
	command := kind.Command{
		Name: "conda: solve", Box: j.Stock, Tools: rattler,
		Args:  []string{"/usr/bin/python3", "-BEs", "solve.py"},
		Files: files,
	}
	if mirror.URL != "" {
		command.Env = map[string]string{"MIRROR": mirror.URL}
	}
	out, err := j.Run(ctx, command)
	if _, ran := errors.AsType[*kind.CommandError](err); ran {
		return nil, fmt.Errorf("conda-forge is %w: %w\nSet %s to a mirror that the builder can reach; behind a proxy set HTTPS_PROXY, and for a private CA set SSL_CERT_FILE",
			web.ErrUnreachable, err, sources.CondaSetting)
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(out, &results); err != nil || len(results) != len(questions) {
		return nil, fmt.Errorf("the conda resolver gave unexpected output: %.200q", out)
	}
	return results, nil
}
