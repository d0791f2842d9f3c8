/* Finding the n-grams that end at each token, as in ngrams.py, but in a hash table. */

#define NO_TOKEN -1
#define COLUMN_BITS 28 /* the low bits of a slot. The others are from the n-gram's hash */

typedef struct {
    size longest;    /* N, in tokens */
    const size *R;   /* (N,): what each token is multiplied by, in a hash */
    uint64_t *slots; /* at least twice as many as there are n-grams, and 0 where empty */
    size log_slots;
} Ngrams;

INLINE uint64_t mixed(uint64_t hash) { return hash * 0x9e3779b97f4a7c15; }

/* The slot that holds the n-gram with this mixed hash, or the empty one where it would go. */
INLINE uint64_t *slot_of(const Ngrams *ngrams, uint64_t hash) {
    uint64_t last = ((uint64_t)1 << ngrams->log_slots) - 1;
    for (uint64_t at = hash >> (64 - ngrams->log_slots);; at = (at + 1) & last) {
        uint64_t slot = ngrams->slots[at];
        if ((slot == 0) | ((slot ^ hash << COLUMN_BITS) >> COLUMN_BITS == 0)) {
            return ngrams->slots + at;
        }
    }
}

/* Fill the empty slots. The n-gram with hashes[m] has column m + 1. */
EXPORT void NAME(index_ngrams)(const Ngrams *ngrams, const size *hashes, size count) {
    for (size m = 0; m < count; m++) {
        uint64_t hash = mixed(hashes[m]), *slot = slot_of(ngrams, hash);
        if (!*slot) *slot = hash << COLUMN_BITS | (m + 1);
    }
}

/* The columns, (T, B, N - 1), for the inputs x, (T, B). `recent` has each row's last N - 1 tokens,
 * newest first, and is moved on. It is part of a state, so its rows are `stride` floats apart. */
EXPORT void NAME(find_ngrams)(const Ngrams *ngrams, size T, size B, const size *x,
                              const uint8_t *reset, float *recent, size stride, size *columns) {
    size K = ngrams->longest - 1;
    uint64_t *hashes = (uint64_t *)columns;
    for (size i = 0; i < T * B; i++) { /* first the hashes, so that the slots can be fetched */
        float *before = recent + i % B * stride, newer = x[i];
        uint64_t hash = (uint64_t)(x[i] + 1) * ngrams->R[0];
        for (size k = 0; k < K; k++) {
            float token = reset && reset[i] ? NO_TOKEN : before[k];
            hash += (uint64_t)((size)token + 1) * ngrams->R[k + 1];
            hashes[i * K + k] = token == NO_TOKEN ? 0 : mixed(hash);
            __builtin_prefetch(ngrams->slots + (mixed(hash) >> (64 - ngrams->log_slots)), 0, 2);
            before[k] = newer;
            newer = token;
        }
    }
    for (size n = 0; n < T * B * K; n++) {
        columns[n] = hashes[n] ? *slot_of(ngrams, hashes[n]) & ((1 << COLUMN_BITS) - 1) : 0;
    }
}
