import { neverComes, repeatedMoment, skippedTimes } from '../../../src/api/schedules/clock.js';

const all = (start, end) => [{ start, end }];
const calendar = (fields = {}) => ({
  minute: [{ start: 30 }],
  hour: [{ start: 2 }],
  dayOfMonth: all(1, 31),
  month: all(1, 12),
  dayOfWeek: all(0, 6),
  ...fields,
});
const NEW_YEAR = Date.parse('2024-01-01T00:00:00.123Z');

test.each([
  ['Europe/Paris', '2024-10-27T01:30Z', '2024-10-27T00:30Z'],
  ['Europe/Paris', '2024-10-27T01:00Z', '2024-10-27T00:00Z'],
  ['Europe/Paris', '2024-10-27T00:30Z', undefined],
  ['Europe/Paris', '2024-10-28T01:30Z', undefined],
  ['Europe/Paris', '2024-03-31T01:30Z', undefined],
  ['America/New_York', '2024-11-03T06:30Z', '2024-11-03T05:30Z'],
  ['America/New_York', '2024-11-03T07:30Z', undefined],
  ['Australia/Lord_Howe', '2024-04-06T15:15Z', '2024-04-06T14:45Z'],
  ['UTC', '2024-10-27T01:30Z', undefined],
])('in %s, a firing at %s repeats that of %s', (zone, at, first) => {
  expect(repeatedMoment(calendar({ hour: all(1, 2) }), zone, Date.parse(at))).toBe(
    first && Date.parse(first),
  );
});

test.each([
  ['Europe/Paris', {}, '2024-03-31 02:30'],
  ['America/New_York', { dayOfWeek: [{ start: 7 }] }, '2024-03-10 02:30'],
  ['America/Santiago', { hour: [{}], minute: [{}] }, '2024-09-08 00:00'],
  ['Europe/Paris', { hour: [{ end: 23, step: 2 }] }, '2024-03-31 02:30'],
  ['Australia/Lord_Howe', { minute: [{ start: 29 }] }, '2024-10-06 02:29'],
  ['Australia/Lord_Howe', {}, ''],
  ['Europe/Paris', { hour: [{ start: 3 }], minute: [{}] }, ''],
  ['Europe/Paris', { dayOfWeek: all(1, 5) }, ''],
  ['Europe/Paris', { hour: all(0, 23) }, ''],
  ['Asia/Tokyo', {}, ''],
])('in %s, %j loses the time "%s"', (zone, fields, lost) => {
  const warnings = skippedTimes(calendar(fields), zone, NEW_YEAR);
  expect(warnings.map(({ message }) => message.match(/\d[\d:-]+/g).join(' ')).join()).toBe(lost);
});

test('30 February never comes, but a leap day on a Monday does', () => {
  const february = (day) =>
    calendar({ month: [{ start: 2 }], dayOfMonth: [{ start: day }], dayOfWeek: [{ start: 1 }] });
  expect([february(30), february(29), undefined].map(neverComes)).toEqual([true, false, false]);
});
