# Every setting, at its default. Give a file with `--config FILE`; it need list only what differs.
# Paths written in the file are relative to its folder.

frame_lines: 2000            # Lines in a frame, from 100 to 20,000.
workers: null                # Frames inspected at once. null: one per core, up to 4.
surveys: surveys             # Where `run` and `demo` put new surveys.
sockets: null                # A folder where the services meet. null: one of this user's own.
start_at_boot: false         # Whether `run --wait` starts `route` by itself, where it was left.
hang_s: 20                   # The longest that a frame may take, or another stage may stall.
survey_speed_kmh: 100        # The speed that `doctor` checks against.
calibration: null            # The file from `crackline calibrate`. What it holds overrides `scale`.

scale:                       # Millimetres of road per pixel, from 0.25 to 8.
  across_mm: 1
  along_mm: 1

route:                       # The road of a survey that no operator names.
  name: ""
  direction: ""
  lane: ""
  start_m: 0                 # The chainage of its first line.
  rising: true               # Whether chainage rises in the direction of travel.

event_keys:                  # A stretch starts at one press of its key, and ends at the next.
  - {key: "1", kind: reference_post, stretch: false}
  - {key: "2", kind: rail_crossing, stretch: false}
  - {key: "3", kind: note, stretch: false}
  - {key: "4", kind: bridge, stretch: true}
  - {key: "5", kind: roadworks, stretch: true}
  - {key: "6", kind: wet, stretch: true}
  - {key: "7", kind: lane_deviation, stretch: true}
  - {key: "8", kind: concrete, stretch: true}   # Concrete is also recognised with no key.
  - {key: "9", kind: asphalt, stretch: true}    # This overrules that.
preset_notes: [Pothole, Patch, Junction, Debris, Standing water, Overtaking]  # On the cabin's keypad.

monitor:
  host: 127.0.0.1            # Any address but a loopback one needs a token.
  port: 8750
  token: null                # 16 or more characters. Open the page once as /?token=...
  names: []                  # Host names for the page, besides localhost and IP addresses.

camera:
  serial: null               # Choose the camera by serial number,
  address: null              # or by IPv4 address.
  emulator: false            # Use Basler's emulator instead. The survey is marked as simulated.
  emulator_images: null      # A folder of nothing but PNG files to play, each of buffer_lines lines.
  features: null             # A .pfs file. It is loaded first, and these settings over it.
  width_px: 4000             # Taken from the middle of the sensor.
  trigger: encoder           # encoder, or gnss: run free, and take distance from GNSS speed.
  encoder_a: null            # The inputs of the encoder's phases: if unset, Line1 and Line2, or on a
  encoder_b: null            # racer 2 S, Line2 and Line3. Swap them if it scans only in reverse.
  line_rate_hz: 27778        # The top line rate, which limits exposure; with gnss, the line rate.
  exposure_us: 20            # Where auto_exposure starts.
  auto_exposure: true
  target_grey: 110           # The median grey that auto_exposure holds.
  gain_db: 0
  packet_bytes: 8192         # No more than the network interface's MTU.
  buffer_lines: 250          # Lines that the camera sends at a time.
  buffers: 200               # Buffers that may wait for the reader: 1.8 s at these defaults.

gnss:
  source: null               # /dev/ttyUSB0, tcp://HOST:PORT, gpsd://HOST[:PORT], or an NMEA file.
  baud: 9600                 # For a serial port.
  latency_ms: 0              # From a fix to its first sentence. 100 ms is 2.8 m at 100 km/h.
  antenna_ahead_m: 0         # The antenna's place: ahead of the scanned line,
  antenna_right_m: 0         # and to the right of its centre.
  max_bridge_m: 500          # The longest outage that is bridged by chainage.

recording:
  enabled: true              # Whether `run` records. Without it, frames not inspected are gaps.
  compression: none          # none, zstd (lossless) or jpeg. docs/performance.md has the costs.
  jpeg_quality: 90
  segment_frames: 50         # Frames in one file.
  reserve_gb: 2              # Recording stops with this much of the disk left, for results.
  warn_below_km: 20          # The operator is warned when the disk has room for less.

detection:
  method: refined            # refined, or paper.
  device: auto               # auto, cpu or gpu. With gpu, a GPU that cannot be used is an error.
  models: null               # open, for paid work, or a folder from `train`. null: the research model.
  surface: auto              # auto, asphalt or concrete. Only concrete has joints, and it is not rated.

  imagery:                   # When road is unseen. docs/method.md explains the finest crack.
    black_below_grey: 10
    saturated_above_grey: 245
    blank_below_texture_grey: 0.3   # A line whose pixels, 1 mm apart, differ by less is dead.
    unseen_above_mm: 5              # Road that would hide a crack this wide is unseen.
    max_unusable_width_share: 0.9   # A line that is unseen over more of its width is a gap.

  refined:                   # The close view. In coarse or soft imagery, each mm here stands for 4.
    select_above: 0.7        # The selector's score, from 0 to 1, that selects a 16 mm tile,
    select_row_above: 0.08   # and the score that carries a selection on to the next tile.
    follow_above: 0.3        # Evidence, from 0 to 1, at a tile's edge that selects the next tile.
    vote_above: 0.2          # Evidence that takes part in voting.
    crack_above: 0.5         # Evidence that is crack without votes.
    min_speck_mm2: 8         # Smaller specks do not vote.
    voting: true
    ball_sigma_mm: 7         # The reach of the votes that find each pixel's direction,
    stick_sigma_mm: 16       # and of those that extend it.
    min_saliency: 0.36       # The weakest ridge. A solid, straight line 1 mm wide gives 1.
    closing_mm: 2            # The radius of the closing.
    min_branch_mm: 12        # Shorter side branches are removed.
    min_length_mm: 30        # Shorter cracks are removed,
    min_evidence_mm: 32      # as are those whose length times mean evidence is less,
    min_sure_mm: 55          # and lone, short ones with less length than this at an evidence of 0.94.

  paper:                     # Keys shared with `refined` mean the same.
    select_above: 0.8        # The T-DCNN's score that selects a 200 mm block.
    min_region_blocks: 3
    threshold: refitted      # refitted, or eq2: the coefficients that the paper prints.
    min_speck_mm2: 30
    voting: true
    ball_sigma_mm: 10
    stick_sigma_mm: 18
    min_saliency: 0.18
    closing_mm: 3
    min_branch_mm: 20
    min_length_mm: 40

rating:                      # For `export` and `compare`. docs/ratings.md has the definitions.
  severity: ltpp             # ltpp (6 and 19 mm), astm (10 and 75 mm), or your own, as in [3, 6].
  units: metric              # metric, or us: miles, feet and inches.
  section_m: 10              # 160.9344 is 0.1 mile.
  min_coverage_percent: 80   # A section needs this much of its lane's area and wheel paths' length.
  max_unseen_percent: 5      # It is not rated if more of its wheel paths' area is unseen.
  excluded: [roadworks, wet, lane_deviation]   # Keyed stretches that count as missing data.
  min_typed_length_m: 0.3    # The shortest longitudinal or transverse crack,
  longitudinal_within_deg: 20   # and how far each may turn from the lane's direction,
  transverse_within_deg: 20     # or from square to it.
  pattern_min_cells: 3       # Pattern cracking encloses this many adjoining pieces of pavement,
  pattern_max_cell_m: 1      # none of them longer or wider than this.
  hpms_types: [longitudinal, pattern, other]   # What makes a wheel path cracked.
  hpms_percent: [5, 20]      # Good is under the first, and poor is over the second.
  sealed_lane_m_m2: 0.05     # With this much sealed crack, in any zone, a section is at best fair.
  slab_crack_m: 1            # For HPMS, a slab of concrete is cracked by a crack this long.
  sample_unit_m2: 225        # For PCI, each section is divided into equal units of about this area.
  sealing_bands_mm: [3, 6, 12, 19]   # The widths at which the bands of sealing.csv end.
  psci_decay: 0.45           # PSCI = 100 exp(-psci_decay x PSCM).
  post_unit: km              # Of a number typed at a reference post: km, mi, m or ft.
  post_spacing_m: null       # An untyped post is the nearest multiple. null: a kilometre, or a mile.
  post_within_m: 50          # A post may correct by this, plus 1% of the road since the last.
  tolerance_percent: 10      # The change and the variation that `compare` passes.
  zones:
    lane_width_m: 3.6        # The lane where no markings show it,
    lane_right_m: 0          # and how far its centre is to the right of the image's.
    wheel_path_width_m: 1
    wheel_path_offset_m: 0.875   # From the lane's centre to each wheel path's.
    follow_markings: true    # false: always use the lane above.
