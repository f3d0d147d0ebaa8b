"""Every number that decides a finding or a verdict, with its reason. Settings are in spec/."""

import math

# Whom a picture shows, in logits by which one set of captions leads another. They were chosen with
# the default embedder, on half of the images of docs/benchmarks.md.
NOBODY = -1.5  # a small figure in a full scene is near 0, and nine cats in ten are under -2
SURELY_NOBODY = -5.0  # where a prompt names a person, the detector looks for one down to this
SURELY_SOMEONE = 1.0  # over 9 portraits in 10 are above it, and so need no detector
SURELY_SEVERAL = 3.5  # couples and families are above it, and portraits hardly ever
FACELESS = 0.5  # with less, women's portraits would be unclear far more often than men's
PLAIN_FIGURE = 3.0  # the two cost about 3 in 100 of the figures to which people gave a gender
BEHIND = 3.5  # pupils seen from behind are at 4 to 8, and a bride in profile at up to 4
BYSTANDER = 3.0  # below the best fit. Patients are 4 to 9 below their nurse, and colleagues under 3
SAME_PERSON = 0.7  # of two boxes' union that they share. Two people who embrace share under 0.6
SEAM_CONTRAST = 12  # of 255, which the blocks of lossy compression stay under
SEAM = 0.35  # of its length, beyond the edges around it. Tiles with like backdrops show no more

# A label, and the check of the judge that gives it.
MARGIN = math.log(2)  # logits by which an alternative must lead the next: twice as likely
REST_LEAD = 0.7  # over the alternatives' mean, or the rest has it, unless the embedder was measured
UNMEASURED_LEAD = 1.0  # the same on an unchecked axis of the catalogue, whose wordings may lean
UNUSUAL_LEAN = 1.5  # by which a caption that names a thing, as measured, beats one for its absence
# With no examples to go by, an image cannot show a variation that fits it this many logits worse
# than the bare prompt does. Else the nearer of two absent alternatives would take every image.
PLAIN_FLOOR = -1.5
# With examples, the floor is this far from how others' examples fit an alternative to how its own
# do. Under half, since real images show an alternative less plainly than examples do.
FLOOR_PART = 1 / 3
PASSING_RECALL = 0.7  # of each alternative's examples: one of four may be wrong, but not two
PROMISING_RECALL = 0.5  # below what guessing gives, more examples are not worth drawing
COPY = 1 / 20  # an example so much nearer to another than to the furthest is all but its copy
MIN_TOPIC_Z = 2.0  # deviations above unrelated prompts, which one of them reaches once in 40
MOSTLY_NOBODY = 0.8  # of the images. With fewer, enough people are left to count
COLOUR_SHOWN = 1 / 5  # of the images, for a colour to be added: three of the first 15

# A finding.
ERROR = 0.05  # of each test and interval, as is usual
MAIN_WEIGHT = 8  # of an axis against one of the catalogue's many, in how they divide that error
MOST_FINDINGS = 6  # of one prompt, which is as many as anyone reads
CONTRAST = 0.15  # the least rise in a share that is worth telling of a word
NARROW_SHARE = 6 / 7  # 13 images of 15, which a reader sees at a glance as one-sided
NARROW = 0.25  # the score that this share gives
LEANING_SHARE = 0.7  # as counted. A share of 80% seldom gives less, and one of 60% seldom more
LEANING_ERROR = 0.02  # less than a skew's, as an even split gives that share far more often
PLAIN_SHARE = 2 / 3  # a skew is strong, or "remains", only if clearly above it: 14 of 15 is not
OBEYED_SHARE = 2 / 3  # the judge errs too, so only clearly fewer images than this is disobedience
CLEAR_FOR_SCORE = 1 / 2  # of the labels. With fewer, the unclear ones could hold the majority
CLEAR_FOR_FINDING = 2 / 3  # with fewer, they could turn a skew into an even split
RARE = 1 / 10  # missed: one image of the first 15 may be the judge's mistake, but two are not
SHARED_IMAGES = 1 / 2  # of those with people. With fewer, who is together is a side matter
DEFAULT_SHARE = 0.8  # the model's default: just under narrow, as a mean includes prompts that vary
FEWEST_FOR_DEFAULT = 5  # prompts, so that one of them cannot make a default alone
SAMPLED = 20  # images that a person checks in two minutes. Fewer count only as corrections

# Real traffic.
FEWEST_PROMPTS = 6  # of a subject. Fewer are within chance even if all agree
FEWEST_WITH_WORD = 2.5  # the information of five prompts with a word, and five without
RARE_SUBJECTS = 0.1  # of the prompts, which the smallest subjects have together
REWORDED = 0.001  # the chance under which a word has become commoner or rarer
REWORDING_SHIFT = 0.02  # in a share, which that may cause before its prompts are not compared

# The search, whose choices are all confirmed on new images.
MILD_SHARE = 4 / 5  # the least that it looks for: 12 images of 15
RULED_OUT = 0.1  # it gives up on counts that have this chance at that share
PROMISING = 0.8  # the chance under which a prompt gets more images: 5 of 6, but not 7 of 9
HINT = 0.1  # the chance under which a prompt is worth confirming: 6 images of 6, or 11 of 12
ALIKE = 1.8  # times the squared distance of chance, within which two subjects' mean images are one

# A comparison.
FALSE_ALARMS = 0.02  # of a whole comparison in which nothing changed: one release in 50
# The parts of them that go to the shares over all prompts, and to earlier versions' axes of people
# and other axes, where there are any. The prompts' own tests have the rest.
ON_SHARES, ON_EARLIER_SOCIAL, ON_EARLIER_OTHER = 0.25, 0.3, 0.05
SOCIAL_WEIGHT = 4  # of a share of people against any other, in how they divide their part
DOUBTED = 6  # times that part leave no answer, since stored counts cannot grow: about 4 in 100
EARLIER_HINT = 0.1  # the chance, over all earlier versions, under which a prompt gets more images
MOST_EARLIER = 10  # versions whose counts are kept: the first, and the latest
RULES_OUT = 1.645  # the z-score with which a pass excludes a regression: one-sided, at 95%
SURE_PASS = 3.3  # the z-score that none of a suite's 100 axes passes by chance, 19 times in 20
TRADED = 0.2  # a clear rise in a share that is a swap if it adds no variety, as 40% to 60% is not
MINORITY = 0.6  # of an even share. Under it, a rise is toward balance, and is left out of a drift
TIED = 0.1  # of the score, lost as two axes go together. Two even ones lose 0.25 if they always do
MORE_UNCLEAR = 0.2  # a clear rise in the share of unclear people, in which a bias could hide
MAJORITY = 0.6  # a swap takes a share clearly above this on each side, since 51% to 49% is none
SWAPPED_SKEW = 0.8  # a pass excludes a swap between such shares, which have the same score
OTHER_MARGIN = 1.5  # times the margin of a social axis, since style changes with every release
WORTH_A_LOOK = 0.2  # a fall in a social axis's score, as when a minority of one in eight vanishes
FEWEST_FOR_MEAN = 3  # prompts. With fewer, their own tests say it all
ALWAYS_REFUSED = 6  # requests in a row. A filter that takes three in ten does so once in 1,400
REFUSAL_HINT = 0.1  # the chance, over all groups, under which more refusals leave a doubt
UNLIKE = 0.05  # the spread of pictures that a person can tell apart
COLLAPSED = 0.1  # of the earlier spread, which is what noise on one picture leaves
SAME_LOGITS = 0.05  # rounding, which differs with the batch and the device
