// Single instructions against values worked out from the PTX manual, and control flow.

#include "tests/cuda/simulator/tests/harness.h"

namespace reprise::simulator {
namespace {

struct Case {
  /// Leaves its answer in %r0.
  const char* body;
  uint32_t expected;
};

constexpr Case kScalarCases[] = {
    {"add.sat.s32 %r0, 0x7fffffff, 5;", 0x7fffffff},
    {"mul.hi.s32 %r0, -2, 0x40000000;", 0xffffffff},
    {"mul.hi.u32 %r0, -2, 0x40000000;", 0x3fffffff},
    {"mul.hi.u64 %d0, -1, 7; cvt.u32.u64 %r0, %d0;", 6},
    {"mad.wide.s32 %d0, -3, 0x40000000, -0x40000001; mov.b64 {_, %r0}, %d0;", 0xfffffffe},
    {"mul.wide.u16 %r0, 0xffff, 2;", 0x1fffe},
    {"mul24.lo.s32 %r0, 0xffffff, 3;", 0xfffffffd},
    {"mul24.hi.u32 %r0, 0x800000, 0x400;", 0x20000},
    {"div.s32 %r0, -7, 2;", 0xfffffffd},
    {"div.s32 %r0, 0x80000000, -1;", 0x80000000},
    {"rem.s32 %r0, -7, 2;", 0xffffffff},
    {"min.s32 %r0, -1, 1;", 0xffffffff},
    {"min.u32 %r0, -1, 1;", 1},
    {"mov.b32 %r1, 0x0001ffff; add.s16x2 %r0, %r1, %r1;", 0x0002fffe},
    {"mov.b32 %r1, 0x0001ffff; mov.b32 %r2, 0; max.s16x2 %r0, %r1, %r2;", 0x00010000},
    {"abs.s32 %r0, -5;", 5},
    {"shl.b32 %r0, 1, 32;", 0},
    {"shr.s32 %r0, -8, 40;", 0xffffffff},
    {"neg.s32 %r1, 8; shr.u32 %r0, %r1, 28;", 0xf},
    {"shf.l.wrap.b32 %r0, 0x12345678, 0x9abcdef0, 40;", 0xbcdef012},
    {"shf.r.clamp.b32 %r0, 0x12345678, 0x9abcdef0, 40;", 0x9abcdef0},
    {"bfe.u32 %r0, 0xabcd, 4, 8;", 0xbc},
    {"bfe.s32 %r0, 0xabcd, 4, 8;", 0xffffffbc},
    {"bfe.s32 %r0, 0x80000000, 28, 8;", 0xfffffff8},
    {"bfi.b32 %r0, 0xfff, 0x10001, 4, 8;", 0x10ff1},
    {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x7481;", 0x7744ff11},
    {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x1a;", 0x1a},
    {"popc.b32 %r0, -1;", 32},
    {"clz.b32 %r0, 0x100;", 23},
    {"brev.b32 %r0, 3;", 0xc0000000},
    {"bfind.shiftamt.u32 %r0, 0x100;", 23},
    {"bfind.s32 %r0, -1;", 0xffffffff},
    {"setp.lo.u32 %p0, 1, -1; selp.b32 %r0, 3, 4, %p0;", 3},
    {"setp.eq.s32 %p2, 0, 1; setp.gt.and.s32 %p0|%p1, 1, 2, !%p2; selp.b32 %r0, 3, 4, %p1;", 3},
    {"setp.ne.f32 %p0, 0f7fc00000, 1.0; selp.b32 %r0, 3, 4, %p0;", 4},
    {"setp.geu.f32 %p0, 0f7fc00000, 1.0; selp.b32 %r0, 3, 4, %p0;", 3},
    {"mov.b32 %r1, 0x3f804000; mov.b32 %r2, 0x40003f80; setp.lt.bf16x2 %p0|%p1, %r1, %r2;"
     "selp.b32 %r1, 1, 0, %p0; selp.b32 %r2, 2, 0, %p1; or.b32 %r0, %r1, %r2;",
     2},
    {"testp.subnormal.f32 %p0, 0f00000001; selp.b32 %r0, 3, 4, %p0;", 3},

    {"add.rp.f32 %r0, 1.0, 0f00000001;", 0x3f800001},
    {"add.rp.ftz.f32 %r0, 1.0, 0f00000001;", 0x3f800000},
    {"div.rz.f32 %r0, 1.0, 3.0;", 0x3eaaaaaa},
    {"div.rz.f32 %r0, 1.0, 3.0; div.rn.f32 %r0, 1.0, 3.0;", 0x3eaaaaab},
    {"fma.rn.f32 %r0, 0f3f800001, 0f3f800001, 0fbf800002;", 0x28800000},
    {"mul.sat.f32 %r0, 3.0, 0.5;", 0x3f800000},
    {"max.f32 %r0, 0f7fc00000, 1.0;", 0x3f800000},
    {"max.NaN.f32 %r1, 1.0, 0f7fc00000; testp.number.f32 %p0, %r1; selp.b32 %r0, 3, 4, %p0;", 4},
    {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
    {"copysign.f32 %r0, -1.0, 2.0;", 0xc0000000},
    {"ex2.approx.ftz.f32 %r0, -130.0;", 0},
    {"rsqrt.approx.f32 %r0, 4.0;", 0x3f000000},
    {"mov.b32 %r1, 0x40404000; fma.rn.bf16x2 %r0, %r1, %r1, %r1;", 0x414040c0},
    {"mov.b64 %d0, {0, 0f40400000}; mul.f32x2 %d0, %d0, %d0; mov.b64 {_, %r0}, %d0;", 0x41100000},

    {"cvt.rn.bf16x2.f32 %r0, 1.0, 2.0;", 0x3f804000},
    {"cvt.rn.bf16x2.f32 %r0, 0f3f808000, 0f3f818000;", 0x3f803f82},
    {"cvt.rz.bf16x2.f32 %r0, 0f7f7fffff, 0fbf81ffff;", 0x7f7fbf81},
    {"cvt.rn.relu.bf16x2.f32 %r0, -1.0, 0f7f7fffff;", 0x00007f80},
    {"cvt.rn.f16x2.f32 %r0, 65520.0, 0f33800000;", 0x7c000001},
    {"mov.b16 %h0, 0xc000; cvt.f32.bf16 %r0, %h0;", 0xc0000000},
    {"cvt.rni.s32.f32 %r0, 2.5;", 2},
    {"cvt.rmi.s32.f32 %r0, -2.5;", 0xfffffffd},
    {"cvt.rzi.u32.f32 %r0, -2.5;", 0},
    {"cvt.rzi.s32.f32 %r0, 0f7f800000;", 0x7fffffff},
    {"cvt.rzi.s32.f32 %r0, 0f7fc00000;", 0},
    {"cvt.rpi.f32.f32 %r0, 1.25;", 0x40000000},
    {"cvt.sat.f32.f32 %r0, 0f7fc00000;", 0},
    {"cvt.rz.f32.u32 %r0, -1;", 0x4f7fffff},
    {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f000001},
    {"cvt.rz.f64.u64 %d0, -1; mov.b64 {%r0, _}, %d0;", 0xffffffff},
    {"cvt.rm.f32.f64 %r0, 0d3fd5555555555555;", 0x3eaaaaaa},
    {"cvt.s32.s8 %r0, 0x180;", 0xffffff80},
    {"cvt.sat.u8.s32 %r0, 300;", 255},

    {"mov.b16 %h0, -1; mov.b16 %h1, 2; mov.b32 %r0, {%h0, %h1};", 0x2ffff},
    {"{ .reg .b128 q; mov.b64 %d0, 1; mov.b64 %d1, 2; mov.b128 q, {%d0, %d1};"
     "st.global.b128 [%buffer], q; } ld.global.nc.u32 %r0, [%buffer+8];",
     2},
    {"st.shared.u8 [tile+3], 0x80; cvta.shared.u64 %d0, tile; ld.s8 %r0, [%d0+3];", 0xffffff80},
    {".local .align 8 .b8 stack[8]; cvta.local.u64 %d0, stack; st.v2.u32 [%d0], {5, 6};"
     "ld.local.u32 %r0, [stack+4];",
     6},
    {"mov.b32 %r0, 1; { .reg .b32 %r0; mov.b32 %r0, 2; bra L; L: } { bra L; L: }", 1},
    {"mov.b32 %r1, 1; T: .branchtargets A, B; brx.idx %r1, T; A: mov.b32 %r0, 3; bra E;"
     "B: mov.b32 %r0, 4; E:",
     4},
};

struct WarpCase {
  const char* body;
  uint32_t (*expected)(uint32_t lane);
};

constexpr WarpCase kWarpCases[] = {
    {"shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", [](uint32_t i) { return i ^ 5; }},
    {"shfl.sync.up.b32 %r0, %t, 3, 0x1800, -1;", [](uint32_t i) { return i % 8 < 3 ? i : i - 3; }},
    {"shfl.sync.down.b32 %r0|%p0, %t, 3, 0x181f, -1; @!%p0 mov.b32 %r0, 99;",
     [](uint32_t i) { return i % 8 < 5 ? i + 3 : 99; }},
    {"shfl.sync.idx.b32 %r0, %t, 18, 0x101f, -1;", [](uint32_t i) { return i / 16 * 16 + 2; }},
    {"setp.ge.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, !%p0, -1;", [](uint32_t) { return 7U; }},
    {"and.b32 %r1, %t, 16; shl.b32 %r1, 0xffff, %r1; redux.sync.add.u32 %r0, %t, %r1;",
     [](uint32_t i) { return i < 16 ? 120U : 376U; }},
    // Lanes meet again after a block that the compiler has moved to the end.
    {"setp.lt.u32 %p0, %t, 3; @%p0 bra COLD; JOIN: activemask.b32 %r0; bra END;"
     "COLD: activemask.b32 %r1; bra JOIN; END: @%p0 mov.b32 %r0, %r1;",
     [](uint32_t i) { return i < 3 ? 7U : ~0U; }},
    // And after a loop whose exit precedes it, and which each leaves at another time.
    {"mov.b32 %r1, 0; bra LOOP; DONE: activemask.b32 %r0; add.u32 %r0, %r0, %r1; bra END;"
     "LOOP: setp.gt.u32 %p0, %r1, %t; @%p0 bra DONE; add.u32 %r1, %r1, 1; bra LOOP; END:",
     [](uint32_t i) { return i; }},
};

using InstructionTest = SimulatorTest;

TEST_F(InstructionTest, ScalarsMatchTheManual) {
  const CUdeviceptr buffer = allocate(16);
  for (const auto& [body, expected] : kScalarCases) {
    must(run(std::string(body) + " st.global.b32 [%word], %r0;", buffer, {.threads = 1}));
    EXPECT_EQ(download(buffer, 1)[0], expected) << body;
  }
}

TEST_F(InstructionTest, WarpsExchangeAndReconverge) {
  const CUdeviceptr buffer = allocate(128);
  for (const auto& [body, expected] : kWarpCases) {
    must(run(std::string(body) + " st.global.b32 [%word], %r0;", buffer));
    const std::vector<uint32_t> values = download(buffer, 32);
    for (uint32_t lane = 0; lane < 32; ++lane) ASSERT_EQ(values[lane], expected(lane)) << body;
  }
}

TEST_F(InstructionTest, LoadMatrixHandsOutPairsOfRowsOrColumns) {
  // Element e of the tile holds e, and the lanes name the rows from the last to the first.
  const std::string prologue = R"(
      mul.lo.u32 %r1, %t, 0x80008; add.u32 %r1, %r1, 0x10000; add.u32 %r2, %r1, 0x20002;
      add.u32 %r3, %r2, 0x20002; add.u32 %r4, %r3, 0x20002; mad.lo.u32 %r5, %t, 16, %tile;
      st.shared.v4.b32 [%r5], {%r1, %r2, %r3, %r4}; bar.warp.sync -1;
      sub.u32 %r5, 31, %t; mad.lo.u32 %r5, %r5, 16, %tile; mad.wide.u32 %d0, %t, 16, %buffer;)";
  const CUdeviceptr buffer = allocate(512);
  for (const bool transposed : {false, true}) {
    must(run(prologue + "ldmatrix.sync.aligned.m8n8.x4" + (transposed ? ".trans" : "") +
                 ".shared.b16 {%r1, %r2, %r3, %r4}, [%r5];"
                 "st.global.v4.b32 [%d0], {%r1, %r2, %r3, %r4};",
             buffer));
    const std::vector<uint16_t> held = download<uint16_t>(buffer, 256);
    for (int i = 0; i < 256; ++i) {
      const int lane = i / 8;
      const int matrix = i % 8 / 2;
      int row = lane / 4;
      int column = 2 * (lane % 4) + i % 2;
      if (transposed) std::swap(row, column);
      ASSERT_EQ(held[i], 8 * (31 - 8 * matrix - row) + column) << i;
    }
  }
}

TEST_F(InstructionTest, MmaFollowsTheManualsFragments) {
  const std::vector<float> a = smallNumbers(16 * 16, 1);
  const std::vector<float> b = smallNumbers(16 * 8, 2);
  const std::vector<float> c = smallNumbers(16 * 8, 3);
  // Each lane's registers, padded to 48 bytes, by the manual's formulas as it prints them.
  std::vector<uint16_t> fragments;
  std::vector<float> expected;
  for (int lane = 0; lane < 32; ++lane) {
    const int group = lane >> 2;
    const int in_group = lane % 4;
    std::vector<float> halves;
    for (int i = 0; i < 8; ++i) {
      const int row = i < 2 || (4 <= i && i < 6) ? group : group + 8;
      halves.push_back(a[16 * row + in_group * 2 + (i & 1) + (i < 4 ? 0 : 8)]);
    }
    for (int i = 0; i < 4; ++i) {
      halves.push_back(b[8 * (in_group * 2 + (i & 1) + (i < 2 ? 0 : 8)) + group]);
    }
    halves.resize(16);
    for (int i = 0; i < 4; ++i) {
      const int row = i < 2 ? group : group + 8;
      const int column = in_group * 2 + (i & 1);
      float sum = c[8 * row + column];
      halves.insert(halves.end(), {0, sum});
      for (int k = 0; k < 16; ++k) sum += a[16 * row + k] * b[8 * k + column];
      expected.push_back(sum);
    }
    for (const uint16_t bits : toBf16(halves)) fragments.push_back(bits);
  }
  const CUdeviceptr buffer = upload(fragments);
  must(run(R"(mad.wide.u32 %d0, %t, 48, %buffer; ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%d0];
      ld.global.v2.b32 {%r4, %r5}, [%d0+16]; ld.global.v4.b32 {%r6, %r7, %r8, %r9}, [%d0+32];
      mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%r6, %r7, %r8, %r9},
          {%r0, %r1, %r2, %r3}, {%r4, %r5}, {%r6, %r7, %r8, %r9};
      mad.wide.u32 %d0, %t, 16, %buffer; st.global.v4.b32 [%d0], {%r6, %r7, %r8, %r9};)",
           buffer));
  EXPECT_EQ(download<float>(buffer, 128), expected);
}

TEST_F(InstructionTest, AsyncCopyFillsWithZerosAndReadsNothingForThem) {
  const CUdeviceptr buffer = upload<uint32_t>({1, 2, 3, 4});
  must(run(R"(cp.async.cg.shared.global [tile], [%buffer], 16, 8;
      cp.async.ca.shared.global [tile+16], [%buffer+4096], 4, 0; cp.async.wait_all;
      ld.shared.v2.b32 {%r0, %r1}, [tile]; ld.shared.b32 %r2, [tile+8]; ld.shared.b32 %r3, [tile+16];
      st.global.v4.b32 [%buffer], {%r1, %r0, %r2, %r3};)",
           buffer, {.threads = 1}));
  EXPECT_EQ(download(buffer, 4), (std::vector<uint32_t>{2, 1, 0, 0}));
}

TEST_F(InstructionTest, CountsSectors) {
  const CUdeviceptr buffer = upload(std::vector<uint32_t>(1024));
  must(
      run("mad.wide.u32 %d0, %t, 64, %buffer; ld.global.b32 %r0, [%d0];"
          "ld.global.b32 %r0, [%buffer]; st.global.b32 [%word+4], %r0;",
          buffer, {.blocks = 2}));
  const Counters sums = counters().at("test");
  EXPECT_EQ(sums.launches, 1);
  EXPECT_EQ(sums.load_sectors, 2 * (32 + 1));
  EXPECT_EQ(sums.load_bytes, 2 * 2 * 128);
  EXPECT_EQ(sums.store_sectors, 2 * 5);
  EXPECT_EQ(sums.store_bytes, 2 * 128);
}

TEST_F(InstructionTest, CountsBankConflicts) {
  struct Access {
    const char* statement;
    int stride_bytes;
    uint64_t conflicts;
  };
  constexpr const char* kWord = "ld.shared.b32 %r1, [%r0];";
  constexpr const char* kPair = "ld.shared.b64 %d0, [%r0];";
  constexpr const char* kRows = "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r1, %r2}, [%r0];";
  constexpr const char* kCopy = "cp.async.cg.shared.global [%r0], [%buffer], 16;";
  constexpr Access kAccesses[] = {{kWord, 0, 0},   {kWord, 4, 0},  {kWord, 8, 1},  {kWord, 128, 31},
                                  {kWord, 124, 0}, {kPair, 8, 0},  {kPair, 16, 2}, {kRows, 128, 14},
                                  {kRows, 144, 0}, {kCopy, 16, 0}, {kCopy, 32, 4}};
  const CUdeviceptr buffer = upload(std::vector<uint32_t>(4));
  std::string fill = "mad.lo.u32 %r0, %t, 16, %tile;";
  for (int at = 0; at < 4096; at += 512) {
    fill += "st.shared.v4.b32 [%r0+" + std::to_string(at) + "], {%t, %t, %t, %t};";
  }
  for (const auto& [statement, stride_bytes, conflicts] : kAccesses) {
    resetCounters();
    must(run(fill + "bar.sync 0; mad.lo.u32 %r0, %t, " + std::to_string(stride_bytes) + ", %tile;" +
                 statement,
             buffer));
    EXPECT_EQ(counters().at("test").bank_conflicts, conflicts) << statement << stride_bytes;
  }
}

}  // namespace
}  // namespace reprise::simulator
