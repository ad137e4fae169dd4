package spec

import (
	"encoding/hex"
	"slices"
	"time"

	"github.com/logchute/logchute/plugins/sdk"
)

// Plugins finds the types of connector that are not built in.
type Plugins interface {
	// Dir is where they are looked for, as a message should name it.
	Dir() string
	// Types lists them, and runs none.
	Types() []string
	// Load returns the one source or sink of a type that Types lists. It is called
	// for each entry of that type.
	Load(Plugin) (Connectors, error)
}

// Plugin is an entry's `type`, and what its `plugin` key says about running it.
type Plugin struct {
	Type string
	// SHA256, unless nil, is the checksum that the program must have.
	SHA256 []byte
	// Env holds the variables to give it.
	Env map[string]string
	// Timeout is how long a call may take. Zero stands for the default.
	Timeout time.Duration
}

func pluginOption() sdk.Option {
	return sdk.Option{Name: "plugin", Type: sdk.Object, Doc: "How to run a plugin.", Options: []sdk.Option{
		{Name: "sha256", Type: sdk.String, Doc: "The checksum that its program must have."},
		{Name: "env", Type: sdk.Map, Secret: true, Doc: "Variables to give it."},
		{Name: "timeout", Type: sdk.Duration, Doc: "How long a call may take before it is restarted."},
	}}
}

// offer is what one entry may choose from: the built-in connectors and, if it
// names one, a plugin.
type offer struct {
	Connectors
	// plugin is set if it names one, and failed if that has been reported.
	plugin, failed bool
}

func (b *builder) offerFor(n *node) offer {
	o := offer{Connectors: b.connectors}
	e, _ := n.lookup("type")
	name, _, problems := b.env.expand(e.node.text)
	builtIn := slices.Contains(o.sourceRole().types(), name) || slices.Contains(o.sinkRole().types(), name)
	if o.Plugins == nil || e.node.kind != scalar || problems != nil || builtIn || !slices.Contains(o.Plugins.Types(), name) {
		return o
	}
	o.plugin, o.failed = true, true
	plugin, ok := b.plugin(n, name)
	if !ok {
		return o // It must not run on the strength of a checksum that is misspelt.
	}
	loaded, err := o.Plugins.Load(plugin)
	if err != nil {
		b.add(e.node.at, "type: %v", err)
		return o
	}
	added := offer{Connectors: loaded, plugin: true}
	for _, r := range []role{added.sourceRole(), added.sinkRole()} {
		for _, spec := range r.specs {
			for _, key := range namesOf(spec.Options) {
				if slices.Contains(r.keys(), key) {
					b.add(e.node.at, "type: plugin %s has an option %q, which is a key of every %s; rename it in the plugin", name, key, r.name)
					return o
				}
			}
		}
	}
	o.Sources, o.Sinks, o.failed = slices.Concat(o.Sources, loaded.Sources), slices.Concat(o.Sinks, loaded.Sinks), false
	return o
}

// plugin decodes an entry's `plugin` key, and reports whether it is right.
func (b *builder) plugin(n *node, name string) (plugin Plugin, ok bool) {
	before := len(b.mistakes)
	entry, _ := b.fields(scope{node: n}, []sdk.Option{pluginOption()})
	keys := entry.field("plugin")
	plugin = Plugin{Type: name, Env: map[string]string{}, Timeout: time.Duration(b.positive(keys.field("timeout")))}
	for variable, v := range keys.field("env").fields() {
		plugin.Env[variable] = v.string()
	}
	if sum := keys.field("sha256"); sum != nil {
		var err error
		if plugin.SHA256, err = hex.DecodeString(sum.text); err != nil || len(plugin.SHA256) != 32 {
			b.blame(sum, "%s is not a checksum; use the 64 digits that `logchute plugin list` prints", sum.shown())
		}
	}
	return plugin, len(b.mistakes) == before
}

// extraKeys returns the keys that the entry has on top of its role's.
func (o offer) extraKeys() []string {
	if o.plugin {
		return []string{pluginOption().Name}
	}
	return nil
}

// adviseType says what to do about a type that is neither built in nor a plugin.
func (o offer) adviseType(v *value, r role) string {
	if o.Plugins == nil {
		return advise(v.text, r.types())
	}
	return advise(v.text, slices.Concat(r.types(), o.Plugins.Types())) + " (a plugin's program goes in " + o.Plugins.Dir() + ", named logchute-TYPE)"
}
