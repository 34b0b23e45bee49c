package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	"github.com/moby/buildkit/client"
	"github.com/spf13/cobra"
	"github.com/tonistiigi/go-csvvalue"

	"boxbuild/build"
	"boxbuild/internal/engine/images"
)

var compressions = []string{"gzip", "zstd", "uncompressed"}

// destinationFlags say where an image and its build cache go.
type destinationFlags struct {
	tags, outputs      []string
	push, noGateway    bool
	compression        string
	cacheFrom, cacheTo []string
}

func (f *destinationFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.tags, "tag", "t", nil, "also name the image `REF`")
	flags.BoolVar(&f.push, "push", false, "push the image to the registry of each --tag, or else of boxbuild.toml, with Docker's credentials")
	flags.BoolVar(&f.noGateway, "no-gateway", false, "with --push, leave out the gateway's image, which only a box on a cluster needs")
	flags.StringArrayVarP(&f.outputs, "output", "o", nil, "write an archive: `type=oci|docker,dest=FILE`")
	flags.StringVar(&f.compression, "compression", "gzip", "of the layers for --push and --output: "+strings.Join(compressions, ", "))
	flags.StringArrayVar(&f.cacheFrom, "cache-from", nil, "take build cache from `SPEC`: a registry's REF, or type=local,src=DIR")
	flags.StringArrayVar(&f.cacheTo, "cache-to", nil, "write build cache to `SPEC`: a registry's REF, or type=local,dest=DIR")
	completeWith(cmd, "compression", compressions...)
}

func (f *destinationFlags) apply(options *build.ImageOptions) (err error) {
	for _, tag := range f.tags {
		named, err := reference.ParseNormalizedNamed(tag)
		if err != nil {
			return usagef("--tag %q is not an image's name: %v", tag, err)
		}
		if _, ok := named.(reference.Digested); ok {
			return usagef("--tag %q has a digest, which only the build can give: use NAME:TAG", tag)
		}
		if images.IsOwnRef(strings.TrimPrefix(reference.FamiliarString(named), "localhost/")) {
			return usagef("--tag %q has the form of the tags that boxbuild derives from the pins: choose another", tag)
		}
	}
	options.Tags, options.Push, options.Compression = f.tags, f.push, f.compression
	options.NoGateway = f.noGateway

	used := []string{f.compression}
	for _, spec := range f.outputs {
		attrs, err := attributes("--output", spec)
		if err != nil {
			return err
		}
		file := build.Archive{Format: take(attrs, "type"), Path: take(attrs, "dest"), Compression: cmp.Or(take(attrs, "compression"), f.compression)}
		if file.Format != "oci" && file.Format != "docker" || file.Path == "" || file.Path == "-" || len(attrs) > 0 {
			return usagef("--output %q: write it as type=oci,dest=FILE or type=docker,dest=FILE", spec)
		}
		options.Archives, used = append(options.Archives, file), append(used, file.Compression)
	}
	for _, compression := range used {
		if !slices.Contains(compressions, compression) {
			return usagef("unknown compression %q: use one of %s", compression, strings.Join(compressions, ", "))
		}
	}

	if options.CacheFrom, err = caches("--cache-from", "src", f.cacheFrom); err != nil {
		return err
	}
	options.CacheTo, err = caches("--cache-to", "dest", f.cacheTo)
	return err
}

// caches parses buildx's syntax. Other attributes are passed to BuildKit unchanged.
func caches(flag, folderKey string, specs []string) ([]client.CacheOptionsEntry, error) {
	var entries []client.CacheOptionsEntry
	for _, spec := range specs {
		full := spec
		if !strings.Contains(spec, "=") {
			full = "type=registry,ref=" + spec
		}
		attrs, err := attributes(flag, full)
		if err != nil {
			return nil, err
		}
		kind := take(attrs, "type")
		_, badRef := reference.ParseNormalizedNamed(attrs["ref"])
		if (kind != "registry" || badRef != nil) && (kind != "local" || attrs[folderKey] == "") {
			return nil, usagef("%s %q: write it as REGISTRY/NAME:TAG, type=registry,ref=REF or type=local,%s=DIR", flag, spec, folderKey)
		}
		if folderKey == "dest" {
			// Layers that were made for an engine would be stored uncompressed otherwise.
			attrs["force-compression"] = cmp.Or(attrs["force-compression"], "true")
			attrs["compression"] = cmp.Or(attrs["compression"], "zstd")
		}
		entries = append(entries, client.CacheOptionsEntry{Type: kind, Attrs: attrs})
	}
	return entries, nil
}

func attributes(flag, spec string) (map[string]string, error) {
	fields, err := csvvalue.Fields(spec, nil)
	if err != nil {
		return nil, usagef("%s %q: %v", flag, spec, err)
	}
	attrs := map[string]string{}
	for _, field := range fields {
		key, value, ok := strings.Cut(field, "=")
		if !ok {
			return nil, usagef("%s %q: %q is not KEY=VALUE", flag, spec, field)
		}
		attrs[strings.ToLower(strings.TrimSpace(key))] = value
	}
	return attrs, nil
}

func take(attrs map[string]string, key string) string {
	defer delete(attrs, key)
	return attrs[key]
}
