# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
# Configuring and compiling the kernel in $src for $arch, in the folder $out.

CONFIGS=$REPO/scripts/kbuild/config

cross_prefix() {
	case $arch in
	arm64) echo aarch64-linux-gnu- ;;
	riscv) echo riscv64-linux-gnu- ;;
	esac
}

kmake() {
	make -C "$src" O="$out" ARCH="${arch%_64}" CROSS_COMPILE="$(cross_prefix)" \
		CC="ccache $(cross_prefix)gcc" -j"$JOBS" "$@"
}

# compile ARGUMENT...: kmake, with any output counting as a failure.
compile() {
	local log

	log=$(kmake -s "$@" 2>&1) && [ -z "$log" ] && return
	die "building in $out gave: $log"
}

# merge FRAGMENT...: change the configuration by these, of which later ones win. Every option
# must come out as asked, since Kconfig drops one silently if it cannot be met.
merge() {
	local wanted line

	wanted=$(cat "$@" | tac | grep -E '^(# )?CONFIG_' | awk -F'[ =]' '!seen[/^#/ ? $2 : $1]++')
	(cd "$out" && "$src/scripts/kconfig/merge_config.sh" -m .config <(echo "$wanted") >/dev/null)
	kmake -s olddefconfig >/dev/null
	while read -r line; do
		case $line in
		\#*) line=${line#\# } && ! grep -q "^${line%% *}=" "$out/.config" ;;
		*) grep -qxF "$line" "$out/.config" ;;
		esac || die "the configuration in $out did not take: $line"
	done <<<"$wanted"
}

# configure FRAGMENT...: tinyconfig plus these, unless that is how it stands.
configure() {
	local wanted

	wanted=$(cat "$@")
	if [ "$wanted" = "$(cat "$out/wanted" 2>/dev/null)" ]; then
		# The source may have gained options, which a build would stop to ask about.
		kmake -s olddefconfig >/dev/null
		return
	fi

	mkdir -p "$out"
	rm -f "$out/wanted"
	kmake -s tinyconfig >/dev/null
	merge <(echo "$wanted")
	echo "$wanted" >"$out/wanted"
}

# options [-]NAME...: a fragment that turns these on, or off.
options() {
	printf '%s\n' "$@" | sed 's/^-\(.*\)/# CONFIG_\1 is not set/; t; s/.*/CONFIG_&=y/'
}

# objects FILTER [REV [BASE]]: the kernel's objects whose source the series adds (A) or modifies (M).
objects() {
	git -C "$TREE" diff --name-only --diff-filter="$1" "${3:-base}" "${2:-affine}" \
		-- '*.c' ':!tools' |
		sed -e 's,sched/debug.c,sched/build_utility.c,' -e 's,sched/ext/ext.c,sched/build_policy.c,' \
			-e 's/\.c$/.o/'
}

# BTF needs a newer pahole than bookworm's.
use_new_pahole() {
	PATH=$(from_trixie pahole):$PATH
}
