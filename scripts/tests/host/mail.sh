#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The series as mail, on a small tree. Nothing is sent.
# shellcheck disable=SC2317

# shellcheck source=scripts/tests/host/lib.sh
. "$(dirname "$0")/lib.sh"

# b4 runs get_maintainer.pl twice for each patch, and checkpatch once, so take just a few.
PATCHES=3

B4=$(from_trixie b4 python3)/b4
export B4

in_sandbox() {
	enter_sandbox
	tail -n +$((PATCHES + 1)) patches/series | (cd patches && xargs rm)
	"$1"
}

mails_are_numbered_threaded_and_addressed() {
	local cover=out/mail/v1/v1-0000-cover-letter.patch id

	says "Success: $PATCHES" make mail
	grep -q "^Subject: \[PATCH RFC 0/$PATCHES\] sched: " $cover
	grep -q 'files changed' $cover
	grep -q 'language model' $cover
	grep -q linux-kernel@vger.kernel.org $cover
	grep -q '^To: .*\(Molnar\|Zijlstra\)' $cover

	id=$(sed -n 's/^Message-I[dD]: //p' $cover)
	[ "$(grep -lxF "In-Reply-To: $id" out/mail/v1/* | wc -l)" = "$PATCHES" ]
	[ "$(grep -h '^From: ' out/mail/v1/* | sort -u)" = 'From: Test Sender <sender@example.org>' ]
	refuses '^$' grep -l -e '^Signed-off-by' -e EDITME -e '^base-commit' out/mail/v1/*
}

send_email_accepts_it() {
	make mail
	git send-email --dry-run --confirm=never --smtp-server=/bin/false out/mail/v1 >../log
	[ "$(grep -c '^Dry-OK' ../log)" = $((PATCHES + 1)) ]
}

mbox_gives_the_same_tree() {
	make mail SIGNOFF=1
	commit_all ../linux
	git -C ../linux am -q --empty=drop "$PWD/out/mail/v1.mbox"
	[ "$(git -C ../linux rev-parse 'HEAD^{tree}')" = \
	  "$(git -C ../cache/linux rev-parse 'affine^{tree}')" ]
	[ "$(git -C ../linux log | grep -c 'Signed-off-by: Test Sender')" = "$PATCHES" ]
}

second_version_has_a_range_diff() {
	make mail
	echo 'A new line.' >>../cache/linux/kernel/sched/affine/class.c
	git -C ../cache/linux commit -q -a --amend --no-edit
	refuses 'export it' make mail V=2
	make export mail V=2 PREV=out/mail/v1

	grep -q '^Subject: \[PATCH RFC v2 0/' out/mail/v2/v2-0000-*
	grep -q '^Range-diff against v1' out/mail/v2/v2-0000-*
	grep -q '++A new line' out/mail/v2/v2-0000-*
}

bad_requests_are_named() {
	refuses 'number' make mail V=two
	refuses 'no patches' make mail V=2 PREV=scripts
	make mail
	refuses 'is there already' make mail
	rm ../.gitconfig
	refuses 'user.email' make mail V=2
	[ ! -e out/mail/v2 ]
}

run_in_sandboxes mails_are_numbered_threaded_and_addressed send_email_accepts_it \
	mbox_gives_the_same_tree second_version_has_a_range_diff bad_requests_are_named
