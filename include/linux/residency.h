/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Finding and moving the pages that a process maps, in steps of bounded cost.
 */
#ifndef _LINUX_RESIDENCY_H
#define _LINUX_RESIDENCY_H

#include <linux/sizes.h>
#include <linux/types.h>
#include <asm/page.h>

struct folio;
struct hstate;
struct mm_struct;
struct vm_area_struct;

/* The pages that one step moves. A large folio may overshoot it. */
#define RESIDENCY_BATCH		(SZ_2M / PAGE_SIZE)

/* The weight of a page that only one process maps. Its mappers divide it. */
#define RESIDENCY_WEIGHT	256

enum residency_kind {
	RESIDENCY_MOVABLE,
	RESIDENCY_STUCK,	/* pinned, lacks a free huge page, or mapped by others */
	RESIDENCY_INHERITED,	/* shared with others since a fork, until an exec or exit */
	RESIDENCY_DEMOTED,	/* on a slower tier */
	RESIDENCY_IGNORED,
};

/**
 * struct residency_walk - A pass over an address space
 * @node: where its pages belong, or NUMA_NO_NODE
 * @cursor: where the next step starts; 0 starts a pass
 * @split: split the transparent huge pages that cannot be moved whole
 * @classify: gives the kind of the file pages of a VMA, or of its anonymous pages that
 *	other processes map too. It is called with mmap_lock held, and may sleep.
 * @count: is told each folio that is found, its node, and the weight for which it stands.
 *	For one that is about to be moved, the node is @node. It must not sleep.
 * @mappers: to which @classify adds how many VMAs and tasks it has looked at
 * @moved: the pages that residency_pull() has moved
 * @failed: those that it tried and that were busy, or for which @node had no room
 */
struct residency_walk {
	int			node;
	unsigned long		cursor;
	bool			split;
	enum residency_kind	(*classify)(struct residency_walk *walk,
					    struct vm_area_struct *vma, bool anon);
	void			(*count)(struct residency_walk *walk, struct folio *folio, int node,
					 enum residency_kind kind, u64 weight);
	unsigned int		mappers;
	unsigned long		moved;
	unsigned long		failed;
};

typedef bool (*residency_mapper_t)(struct vm_area_struct *vma, void *data);

bool residency_covers(struct vm_area_struct *vma);
bool residency_visit_mappers(struct vm_area_struct *vma, bool anon, residency_mapper_t fn,
			     void *data);
unsigned long residency_rss(struct mm_struct *mm);
unsigned long residency_free_hugetlb(struct hstate *h, int node);
bool residency_has_room(int node);
void residency_drain_lru(void);
bool residency_sample(struct mm_struct *mm, struct residency_walk *walk);
int residency_pull(struct mm_struct *mm, struct residency_walk *walk);

#endif /* _LINUX_RESIDENCY_H */
