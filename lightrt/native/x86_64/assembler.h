/* An assembler for the few x86-64 instructions that launch/guard_stubs.c needs. Every jump goes backwards, so its
 * target is already known and nothing has to be patched. */
#pragma once

#include "base/common.h"

#include <string.h>

typedef enum { RAX, RCX, RDX, RSI = 6, RDI, R8, R9 } Register; /* only caller-saved registers */
typedef enum { IF_EQUAL = 0x84, IF_UNEQUAL = 0x85, IF_NOT_GREATER = 0x8E } Condition;
typedef enum { BITS_32, BITS_64 } Width;

typedef struct {
    uint8_t *start; /* NULL on a dry run, which only measures the size of the code */
    size_t size;
} Assembly;

typedef struct {
    Register base;
    Py_ssize_t offset;
} Memory;

#define AT(base, offset) ((Memory){base, (Py_ssize_t)(offset)})
#define MEMBER(base, Type, member) AT(base, offsetof(Type, member))

static inline void put(Assembly *out, uint64_t little_endian, size_t bytes) {
    if (out->start)
        memcpy(out->start + out->size, &little_endian, bytes);
    out->size += bytes;
}

/* Writes the REX prefix, the opcode and the ModRM byte. `field` is ModRM's reg field, which holds the other register or
 * more bits of the opcode. A two-byte opcode is given with its first byte in the low bits. */
static inline void put_head(Assembly *out, Width width, unsigned opcode, unsigned mode, unsigned field, Register base) {
    unsigned rex = (unsigned)width << 3 | (field >> 3) << 2 | (unsigned)base >> 3;
    put(out, 0x40 | rex, rex != 0);
    put(out, opcode, opcode > UINT8_MAX ? 2 : 1);
    put(out, mode << 6 | (field & 7) << 3 | (base & 7), 1);
}

static inline void on_memory(Assembly *out, Width width, unsigned opcode, unsigned field, Memory at) {
    bool is_near = at.offset == (int8_t)at.offset;
    put_head(out, width, opcode, is_near ? 1 : 2, field, at.base);
    put(out, (uint64_t)at.offset, is_near ? 1 : 4);
}

static inline void on_register(Assembly *out, Width width, unsigned opcode, unsigned field, Register operand) {
    put_head(out, width, opcode, 3, field, operand);
}

static inline void load(Assembly *out, Register to, Memory from) { on_memory(out, BITS_64, 0x8B, to, from); }
static inline void load_32(Assembly *out, Register to, Memory from) { on_memory(out, BITS_32, 0x8B, to, from); }
static inline void load_16(Assembly *out, Register to, Memory from) { on_memory(out, BITS_32, 0xB70F, to, from); }
static inline void load_8(Assembly *out, Register to, Memory from) { on_memory(out, BITS_32, 0xB60F, to, from); }
static inline void store(Assembly *out, Memory to, Register from) { on_memory(out, BITS_64, 0x89, from, to); }
static inline void add(Assembly *out, Register to, Memory from) { on_memory(out, BITS_64, 0x03, to, from); }
static inline void increment(Assembly *out, Memory at) { on_memory(out, BITS_64, 0xFF, 0, at); }

static inline void set(Assembly *out, Register to, uint64_t constant) {
    put(out, 0x48 | (unsigned)to >> 3, 1);
    put(out, 0xB8 | (to & 7), 1);
    put(out, constant, 8);
}

/* Adds one to 32 bits, if they are below `limit`. */
static inline void increment_below(Assembly *out, Memory at, uint32_t limit) {
    on_memory(out, BITS_32, 0x81, 7, at); /* cmp at, limit */
    put(out, limit, 4);
    on_memory(out, BITS_32, 0x83, 2, at); /* adc at, 0 */
    put(out, 0, 1);
}

static inline void subtract(Assembly *out, Register from, int8_t amount) {
    on_register(out, BITS_64, 0x83, 5, from);
    put(out, (uint8_t)amount, 1);
}

/* As `mask`, with `bits` extended by their sign. */
static inline void mask_64(Assembly *out, Register operand, int8_t bits) {
    on_register(out, BITS_64, 0x83, 4, operand);
    put(out, (uint8_t)bits, 1);
}

/* ANDs the register with `bits`, and sets the flags as comparing the result with zero would. */
static inline void mask(Assembly *out, Register operand, uint32_t bits) {
    on_register(out, BITS_32, 0x81, 4, operand);
    put(out, bits, 4);
}

static inline void compare(Assembly *out, Width width, Memory left, Register right) {
    on_memory(out, width, 0x39, right, left);
}

static inline void compare_registers(Assembly *out, Register left, Register right) {
    on_register(out, BITS_64, 0x39, right, left);
}

static inline void compare_with_zero(Assembly *out, Register operand) {
    on_register(out, BITS_64, 0x85, operand, operand);
}

static inline void compare_with(Assembly *out, Width width, Memory left, int32_t right) {
    bool is_small = right == (int8_t)right;
    on_memory(out, width, is_small ? 0x83 : 0x81, 7, left);
    put(out, (uint32_t)right, is_small ? 1 : 4);
}

static inline void compare_register_with(Assembly *out, Register left, uint32_t right) {
    on_register(out, BITS_32, 0x81, 7, left);
    put(out, right, 4);
}

static inline void jump_back(Assembly *out, Condition condition, size_t target) {
    put(out, 0x0F | (unsigned)condition << 8, 2);
    put(out, target - (out->size + 4), 4);
}

enum { RETURN_BYTES = 6 };

static inline void return_number(Assembly *out, Py_ssize_t number) {
    put(out, 0xB8, 1);
    put(out, (uint64_t)number, 4);
    put(out, 0xC3, 1);
}
