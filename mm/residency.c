// SPDX-License-Identifier: GPL-2.0
/*
 * Finding and moving a process's private pages, in steps of bounded cost.
 *
 * Both walks look only at anonymous memory that no other process maps and that has
 * no memory policy. They take no faults and change no protection. Each step stops
 * when its budget is spent and leaves a cursor for the next, so neither the size
 * of the process nor its layout decides how long mmap_lock is held.
 */
#include <linux/hugetlb.h>
#include <linux/memory-tiers.h>
#include <linux/mempolicy.h>
#include <linux/migrate.h>
#include <linux/mm_inline.h>
#include <linux/pagewalk.h>
#include <linux/residency.h>
#include <linux/swap.h>

#include "internal.h"

/* Budgets are in units of one empty page table entry. */
#define COST_VMA		8
#define COST_TABLE		8
#define COST_PAGE		3
#define SAMPLE_BUDGET		768
#define PULL_BUDGET		8192

/* A pass of the sample looks at about this many page tables, and at this many pages in each. */
#define SAMPLE_TABLES		64
#define SAMPLE_PAGES		16

struct residency_walk {
	unsigned long		cursor;
	long			budget;

	/* Look at one in this many page tables, and at one in this many of their pages. */
	unsigned long		table_stride;
	unsigned long		page_stride;

	/* Is shown each folio, with the page table locked, and the pages that it stands for. */
	void			(*visit)(struct residency_walk *rw, struct vm_area_struct *vma,
					 struct folio *folio, unsigned long pages);

	residency_count_t	count;
	void			*data;

	struct residency_pull	*pull;
	struct list_head	folios;
	unsigned long		isolated;
};

static bool residency_vma(struct vm_area_struct *vma)
{
	/* A private mapping of tmpfs may be under that file's policy. */
	if (vma_policy(vma) || (vma->vm_ops && vma->vm_ops->get_policy))
		return false;

	return vma->anon_vma && !(vma->vm_flags & (VM_SHARED | VM_MIXEDMAP)) &&
	       !is_vm_hugetlb_page(vma) && vma_migratable(vma);
}

static bool residency_folio(struct folio *folio)
{
	return folio && !folio_is_zone_device(folio) && folio_test_anon(folio) &&
	       !folio_test_ksm(folio);
}

/* Visit the pages from @addr on. Returns how far it got, which is @end unless out of budget. */
static unsigned long residency_ptes(pte_t *ptep, unsigned long addr, unsigned long end,
				    unsigned long scale, struct mm_walk *walk)
{
	struct residency_walk *rw = walk->private;

	while (addr < end) {
		unsigned long max = (end - addr) >> PAGE_SHIFT;
		unsigned long nr = min(rw->page_stride, max);
		pte_t pte = ptep_get(ptep);
		struct folio *folio = NULL;

		if (pte_present(pte))
			folio = vm_normal_folio(walk->vma, addr, pte);

		if (residency_folio(folio)) {
			if (rw->page_stride == 1 && folio_test_large(folio))
				nr = folio_pte_batch(folio, ptep, pte, max);
			rw->visit(rw, walk->vma, folio, nr * scale);
		}

		rw->budget -= folio ? COST_PAGE : 1;
		addr += nr << PAGE_SHIFT;
		ptep += nr;

		if (rw->budget <= 0 && rw->page_stride == 1)
			break;
	}

	return addr;
}

static int residency_pmd(pmd_t *pmdp, unsigned long addr, unsigned long end, struct mm_walk *walk)
{
	struct residency_walk *rw = walk->private;
	struct vm_area_struct *vma = walk->vma;
	unsigned long skip = min(rw->table_stride - 1, (vma->vm_end - end) >> PMD_SHIFT);
	spinlock_t *ptl = pmd_trans_huge_lock(pmdp, vma);
	struct folio *folio;
	pte_t *ptep;

	rw->budget -= COST_TABLE;

	if (ptl) {
		pmd_t pmd = pmdp_get(pmdp);

		folio = pmd_present(pmd) ? vm_normal_folio_pmd(vma, addr, pmd) : NULL;
		if (residency_folio(folio))
			rw->visit(rw, vma, folio, ((end - addr) >> PAGE_SHIFT) * (skip + 1));
		spin_unlock(ptl);
	} else {
		ptep = pte_offset_map_lock(walk->mm, pmdp, addr, &ptl);
		if (ptep) {
			end = residency_ptes(ptep, addr, end, skip + 1, walk);
			pte_unmap_unlock(ptep, ptl);
		}
	}

	rw->cursor = end + (skip << PMD_SHIFT);
	return skip || rw->budget <= 0;
}

static int residency_hole(unsigned long addr, unsigned long end, int depth, struct mm_walk *walk)
{
	struct residency_walk *rw = walk->private;

	rw->cursor = end;
	return --rw->budget <= 0;
}

static const struct mm_walk_ops residency_ops = {
	.pmd_entry	= residency_pmd,
	.pte_hole	= residency_hole,
	.walk_lock	= PGWALK_RDLOCK,
};

/* Walk on from the cursor. Returns true at the end of the address space. */
static bool residency_step(struct mm_struct *mm, struct residency_walk *rw)
{
	VMA_ITERATOR(vmi, mm, rw->cursor);
	struct vm_area_struct *vma;

	mmap_assert_locked(mm);

	for_each_vma(vmi, vma) {
		rw->budget -= COST_VMA;
		rw->cursor = residency_vma(vma) ? max(rw->cursor, vma->vm_start) : vma->vm_end;

		while (rw->cursor < vma->vm_end) {
			int stopped = walk_page_range_vma(vma, rw->cursor, vma->vm_end,
							  &residency_ops, rw);

			if (stopped <= 0)
				rw->cursor = vma->vm_end;
			else if (rw->budget <= 0)
				return false;
		}

		if (rw->budget <= 0)
			return false;
	}

	return true;
}

static void residency_count(struct residency_walk *rw, struct vm_area_struct *vma,
			    struct folio *folio, unsigned long pages)
{
	if (!folio_maybe_mapped_shared(folio))
		rw->count(rw->data, folio_nid(folio), pages);
}

/**
 * residency_sample - Take one step in estimating where a process's pages are
 * @mm: its address space, with mmap_lock held for reading
 * @cursor: where to go on from; 0 starts a pass
 * @count: is told each node that is found, and for how many pages that stands
 * @data: for @count, which must not sleep
 *
 * A larger process is sampled more thinly, so that a pass takes a few steps only.
 *
 * Return: true if the pass is complete.
 */
bool residency_sample(struct mm_struct *mm, unsigned long *cursor, residency_count_t count,
		      void *data)
{
	unsigned long tables = get_mm_counter(mm, MM_ANONPAGES) / PTRS_PER_PTE;
	struct residency_walk rw = {
		.cursor		= *cursor,
		.budget		= SAMPLE_BUDGET,
		.table_stride	= 1 + tables / SAMPLE_TABLES,
		.page_stride	= PTRS_PER_PTE / SAMPLE_PAGES,
		.visit		= residency_count,
		.count		= count,
		.data		= data,
	};
	bool done = residency_step(mm, &rw);

	/* Pages left in this CPU's batch could not be isolated once the task has moved. */
	lru_add_drain();

	*cursor = rw.cursor;
	return done;
}

static void residency_isolate(struct residency_walk *rw, struct vm_area_struct *vma,
			      struct folio *folio, unsigned long pages)
{
	struct residency_pull *pull = rw->pull;
	int nid = folio_nid(folio);

	if (nid == pull->node) {
		pull->present += pages;
		return;
	}

	if ((vma->vm_flags & VM_LOCKED) || folio_test_unevictable(folio) ||
	    folio_maybe_mapped_shared(folio) || folio_maybe_dma_pinned(folio) ||
	    !node_is_toptier(nid) || !folio_isolate_lru(folio)) {
		pull->left += pages;
		return;
	}

	node_stat_mod_folio(folio, NR_ISOLATED_ANON + folio_is_file_lru(folio),
			    folio_nr_pages(folio));
	list_add_tail(&folio->lru, &rw->folios);

	rw->isolated += folio_nr_pages(folio);
	if (rw->isolated >= pull->batch)
		rw->budget = 0;
}

/* Like alloc_misplaced_dst_folio(), but kswapd makes room. */
static struct folio *residency_alloc_evicting(struct folio *src, unsigned long node)
{
	gfp_t gfp = folio_test_large(src) ? GFP_TRANSHUGE_LIGHT :
					    GFP_HIGHUSER_MOVABLE & ~__GFP_DIRECT_RECLAIM;

	gfp |= __GFP_THISNODE | __GFP_KSWAPD_RECLAIM | __GFP_NOMEMALLOC | __GFP_NOWARN;
	return __folio_alloc_node(gfp, folio_order(src), node);
}

/* Does @pgdat have so much clean, inactive page cache that reclaim would take nothing else? */
static bool residency_has_cache(struct pglist_data *pgdat, unsigned long pages)
{
	return node_page_state(pgdat, NR_INACTIVE_FILE) >
	       node_page_state(pgdat, NR_FILE_DIRTY) + node_page_state(pgdat, NR_WRITEBACK) +
	       node_page_state(pgdat, NR_FILE_MAPPED) + 2 * pgdat->totalreserve_pages + pages;
}

/**
 * residency_pull - Take one step in moving a process's pages to a node
 * @mm: its address space, with no lock held
 * @cursor: where to go on from; 0 starts a pass
 * @pull: the node and the size of the step, and the counts, which are added to
 *
 * Shared, locked, pinned and demoted pages stay. This waits for no page, and splits
 * no huge page that is in use as a whole. If the node is full of clean page cache,
 * it wakes kswapd; otherwise it causes no reclaim.
 *
 * Return: 1 if the pass is complete, 0 if not, or -ENOSPC if the node has no room.
 */
int residency_pull(struct mm_struct *mm, unsigned long *cursor, struct residency_pull *pull)
{
	struct residency_walk rw = {
		.cursor		= *cursor,
		.budget		= PULL_BUDGET,
		.table_stride	= 1,
		.page_stride	= 1,
		.visit		= residency_isolate,
		.pull		= pull,
		.folios		= LIST_HEAD_INIT(rw.folios),
	};
	unsigned int moved = 0;
	new_folio_t *alloc = NULL;
	bool done;

	/* Pages that have just been faulted in here are not on an LRU list yet. */
	lru_add_drain();

	if (!mmap_read_trylock(mm))
		return 0;

	done = residency_step(mm, &rw);
	mmap_read_unlock(mm);
	*cursor = rw.cursor;

	if (!rw.isolated)
		return done;

	if (migrate_balanced_pgdat(NODE_DATA(pull->node), rw.isolated))
		alloc = alloc_misplaced_dst_folio;
	else if (residency_has_cache(NODE_DATA(pull->node), rw.isolated))
		alloc = residency_alloc_evicting;

	if (alloc)
		migrate_pages(&rw.folios, alloc, NULL, pull->node, MIGRATE_ASYNC,
			      MR_NUMA_MISPLACED, &moved);
	putback_movable_pages(&rw.folios);

	pull->moved += moved;
	pull->failed += rw.isolated - moved;

	return alloc ? done : -ENOSPC;
}
